#include <fmt/core.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "devices/facts.hpp"

namespace sortie {
namespace {

Readings read(const Tool& tool) {
  const auto cards =
      cards_in_json(tool.ask({"--showid", "--showbus", "--showmeminfo", "vram", "--showuse",
                              "--showtemp", "--showpower", "--showproductname", "--showuniqueid",
                              "--showdriverversion", "--json"}),
                    "", "rocm-smi");
  std::string driver;
  for (const Facts& card : cards) driver += card.text({"driver version"});
  // HIP counts the cards in the order of their nodes, which the tool does not.
  std::set<int> nodes;
  for (const Facts& card : cards) {
    if (const auto node = card.integer({"node id"})) nodes.insert(*node);
  }
  Readings devices;
  for (const Facts& card : cards) {
    const std::string key = card.text({"/key"});
    const auto index = key.starts_with("card") ? to_integer(key.substr(4)) : std::nullopt;
    if (!index) continue;
    const auto node = card.integer({"node id"});
    DeviceReading& device = devices.emplace_back(amd().device(
        static_cast<int>(node ? std::distance(nodes.begin(), nodes.find(*node)) : *index)));
    device.model = card.text({"card series", "device name", "card model"});
    device.uuid = card.text({"unique id"});
    device.bus = bus_address(card.text({"pci bus"}));
    device.driver = driver;
    device.capability = card.text({"gfx version"});
    // Hygon's copy of the tool counts in MiB, and calls a card a DCU.
    const int64_t unit = card.all("vram total memory (b)").empty() ? MiB : 1;
    device.memory = card.size({"vram total memory (b)", "vram total memory (mib)"}, unit);
    device.memory_used =
        card.size({"vram total used memory (b)", "vram total used memory (mib)"}, unit);
    device.utilization = card.number({"gpu use (%)", "dcu use (%)"});
    device.temperature =
        card.number({"temperature (sensor edge) (c)", "temperature (sensor junction) (c)"});
    device.power = card.number(
        {"average graphics package power (w)", "current socket graphics package power (w)"});
    if (!device.memory) device.fault = "does not answer";
  }
  return devices;
}

// Other graphics cards take numbers in /dev/dri too, so the bus decides where it is known.
void complete(Device& device) {
  if (device.nodes != amd().shared_nodes) return;
  const auto node = [&](std::string_view kind) {
    return real_path(fmt::format("/dev/dri/by-path/pci-{}-{}", device.bus, kind));
  };
  device.nodes.insert(device.nodes.begin(), node("render").value_or(fmt::format(
                                                "/dev/dri/renderD{}", 128 + device.index)));
  if (const auto card = node("card")) device.nodes.push_back(*card);
}

}  // namespace

const Vendor& amd() {
  // To HIP an empty variable is no variable.
  static const Vendor vendor{.name = "amd",
                             .pci = "0x1002",
                             .type = "cuda",
                             .variable = "HIP_VISIBLE_DEVICES",
                             .hidden = "-1",
                             .runtime_variable = "AMD_VISIBLE_DEVICES",
                             .cdi = "amd.com/gpu",
                             .shared_nodes = {"/dev/kfd", "/dev/mkfd"},
                             .tool = "rocm-smi",
                             .folders = {"/opt/rocm/bin"},
                             .read = read,
                             .complete = complete};
  return vendor;
}

}  // namespace sortie
