#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "devices/facts.hpp"

namespace sortie {
namespace {

// A card starts with "DEV ID n". A key such as "Total Size" stands in several sections.
std::vector<Facts> cards_in(std::string_view text) {
  std::vector<Facts> cards;
  std::string section;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const size_t colon = line.find(':');
    if (line.starts_with("DEV ID")) {
      cards.emplace_back().add("id", line.substr(6));
    } else if (colon == std::string_view::npos) {
      section = line;
    } else if (!cards.empty()) {
      cards.back().add(fmt::format("{}/{}", section, trim(line.substr(0, colon))),
                       line.substr(colon + 1));
    }
  }
  if (cards.empty() && !contains(text, "Enflame")) throw unreadable_output("efsmi", text);
  return cards;
}

std::string model_of(const Facts& card) {
  if (const std::string name = card.text({"dev name"}); !name.empty()) return name;
  const std::string id = lowercase(card.text({"device id"}));
  for (const auto& [known, model] : {std::pair{"0021", "T20"},
                                     {"0022", "T20"},
                                     {"0023", "T21"},
                                     {"0024", "T21"},
                                     {"8001", "I20"},
                                     {"c035", "S60"},
                                     {"c033", "S60G"},
                                     {"c042", "L600"}}) {
    if (id == known) return model;
  }
  return "GCU";
}

Readings read(const Tool& tool) {
  Readings devices;
  for (const Facts& card : cards_in(tool.ask({"-q"}))) {
    DeviceReading& device = devices.emplace_back(
        enflame().device(card.integer({"/id"}).value_or(static_cast<int>(devices.size()))));
    device.model = model_of(card);
    device.uuid = card.text({"dev uuid"});
    device.driver = card.text({"driver info/ver"});
    device.bus = bus_address(card.text({"pcie info/domain"}), card.text({"pcie info/bus"}),
                             card.text({"pcie info/dev"}), card.text({"pcie info/func"}));
    device.memory = card.size({"device mem info/total size", "mem size"});
    device.memory_used = card.size({"device mem info/used size", "mem usage"});
    device.utilization = card.number({"gcu usage", "dtu usage"});
    device.temperature = card.number({"gcu temp", "dtu temp"});
    device.power = card.number({"cur power"});
    if (!device.memory) device.fault = "does not answer";
    if (lowercase(card.text({"health"})) == "false") device.fault = "is reported as unhealthy";
  }
  return devices;
}

}  // namespace

const Vendor& enflame() {
  static const Vendor vendor{.name = "enflame",
                             .pci = "0x1e36",
                             .type = "gcu",
                             .variable = "TOPS_VISIBLE_DEVICES",
                             .runtime_variable = "ENFLAME_VISIBLE_DEVICES",
                             .cdi = "enflame.com/gcu",
                             .own_nodes = {"/dev/gcu{}"},
                             .shared_nodes = {"/dev/gcuctl"},
                             .tool = "efsmi",
                             .folders = {"/usr/sbin", "/opt/tops/bin"},
                             .read = read};
  return vendor;
}

}  // namespace sortie
