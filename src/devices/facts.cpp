#include "devices/facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>

#include "base/json_convert.hpp"
#include "base/numbers.hpp"
#include "base/paths.hpp"
#include "base/xml.hpp"

namespace sortie {
namespace {

bool is_value(std::string_view text) {
  const std::string lower = lowercase(text);
  return !text.empty() && lower != "n/a" && lower != "na" && lower != "-" &&
         !text.starts_with('[') && lower != "unknown error" && lower != "not supported";
}

size_t end_of_number(std::string_view text) {
  return std::min(text.find_first_not_of("-0123456789."), text.size());
}

void flatten(const Xml& element, const std::string& path, Facts& facts) {
  if (element.children.empty()) facts.add(path, element.text);
  for (const Xml& child : element.children) flatten(child, join_path(path, child.name), facts);
}

void flatten(const json::Value& value, const std::string& path, Facts& facts) {
  if (!value.is_object()) return facts.add(path, json::text_at(value, {}));
  for (const auto& member : value.get_object())
    flatten(member.value(), join_path(path, member.key()), facts);
}

}  // namespace

void Facts::add(std::string_view path, std::string_view text) {
  facts_.emplace_back("/" + lowercase(path), trim(text));
}

Strings Facts::all(std::string_view key) const {
  const std::string ending = fmt::format("{}{}", key.starts_with('/') ? "" : "/", key);
  Strings found;
  for (const auto& [path, text] : facts_) {
    if (key.starts_with('/') ? path == key : path.ends_with(ending)) found.push_back(text);
  }
  return found;
}

std::string Facts::text(Keys keys) const {
  for (const std::string_view key : keys) {
    const Strings found = all(key);
    if (!found.empty() && is_value(found[0])) return found[0];
  }
  return "";
}

std::optional<double> Facts::number(Keys keys) const {
  const std::string found = text(keys);
  return to_number(found.substr(0, end_of_number(found)));
}

std::optional<int> Facts::integer(Keys keys) const {
  const auto found = number(keys);
  return found >= 0 && found < 1e9 ? std::optional{static_cast<int>(*found)} : std::nullopt;
}

std::optional<Bytes> Facts::size(Keys keys, int64_t unit) const {
  const auto found = number(keys);
  const std::string whole = text(keys);
  const std::string own = lowercase(trim(whole.substr(end_of_number(whole))));
  if (!own.empty()) unit = own[0] == 'g' ? GiB : own[0] == 'm' ? MiB : own[0] == 'k' ? KiB : 1;
  const double bytes = found.value_or(-1) * static_cast<double>(unit);
  return bytes >= 0 && bytes < 1e18 ? std::optional{Bytes{std::llround(bytes)}} : std::nullopt;
}

Error unreadable_output(std::string_view tool, std::string_view text) {
  return {Code::unsupported,
          fmt::format("the output of {} is not understood: {}", tool, quote(trim(text)))};
}

std::vector<Facts> cards_in_xml(const std::string& text, std::string_view element,
                                std::string_view tool) {
  const auto top = parse_xml(text.substr(std::min(text.find('<'), text.size())));
  if (!top) throw unreadable_output(tool, text);
  std::vector<Facts> cards;
  for (const Xml& card : top->children) {
    if (card.name != element) continue;
    flatten(card, "", cards.emplace_back());
    for (const Xml& other : top->children) {
      if (other.children.empty()) cards.back().add(other.name, other.text);
    }
  }
  return cards;
}

std::vector<Facts> cards_in_csv(std::string_view text, std::string_view tool) {
  const auto lines = split(trim(text), '\n');
  if (lines.empty() || !contains(lines[0], ",")) throw unreadable_output(tool, text);
  const auto names = split(lines[0], ',');
  std::vector<Facts> cards;
  for (const std::string_view line : std::span{lines}.subspan(1)) {
    const auto cells = split(line, ',');
    if (cells.size() != names.size()) continue;
    Facts& card = cards.emplace_back();
    for (size_t i = 0; i < names.size(); ++i)
      card.add(trim(names[i].substr(0, names[i].find('['))), cells[i]);
  }
  return cards;
}

std::vector<Facts> cards_in_json(std::string_view text, std::string_view member,
                                 std::string_view tool) {
  json::Value top;
  try {
    // Warnings may come before and after it.
    const size_t start = std::min(text.find('{'), text.size());
    top = json::parse(text.substr(start, text.rfind('}') + 1 - start));
  } catch (const Error&) {
    throw unreadable_output(tool, text);
  }
  const json::Value& list = member.empty() ? top : json::at(top, {member});
  if (!list.is_structured()) throw unreadable_output(tool, text);
  std::vector<Facts> cards;
  for (const json::Value& item : json::items_at(list, {})) flatten(item, "", cards.emplace_back());
  if (!list.is_object()) return cards;
  for (const auto& each : list.get_object()) {
    cards.emplace_back().add("key", each.key());
    flatten(each.value(), "", cards.back());
  }
  return cards;
}

std::string bus_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::string bus_address(const std::string& domain, const std::string& bus,
                        const std::string& device, const std::string& function) {
  const auto hex = [](const std::string& digits) {
    return static_cast<unsigned>(std::strtoul(digits.c_str(), nullptr, 16));
  };
  return bus.empty() ? "" : bus_address(hex(domain), hex(bus), hex(device), hex(function));
}

std::string bus_address(std::string_view text) {
  const std::string plain = replace_all(text, ".", ":");
  const auto parts = split(plain, ':');
  return parts.size() == 4 ? bus_address(std::string{parts[0]}, std::string{parts[1]},
                                         std::string{parts[2]}, std::string{parts[3]})
                           : "";
}

DeviceReading device_in_smi_xml(const Vendor& vendor, int index, const Facts& card) {
  DeviceReading device = vendor.device(index, card.integer({"/minor_number"}));
  device.model = card.text({"/product_name"});
  device.uuid = card.text({"/uuid"});
  device.bus = bus_address(card.text({"pci/pci_bus_id"}));
  device.driver = card.text({"/driver_version"});
  device.memory = card.size({"/fb_memory_usage/total", "/memory_usage/total"});
  device.memory_used = card.size({"/fb_memory_usage/used", "/memory_usage/used"});
  device.utilization = card.number({"utilization/gpu_util"});
  device.temperature = card.number({"temperature/gpu_temp"});
  device.power =
      card.number({"gpu_power_draw", "power_draw", "instant_power_draw", "average_power_draw"});
  if (!device.memory) device.fault = "does not answer";

  const Strings pids = card.all("process_info/pid"), types = card.all("process_info/type");
  device.processes.emplace();
  for (size_t i = 0; i < pids.size(); ++i) {
    // One that only draws, such as the X server, is no reason to pass a card over.
    if (i >= types.size() || types[i] == "C")
      device.processes->push_back(static_cast<int>(to_integer(pids[i]).value_or(0)));
  }
  return device;
}

}  // namespace sortie
