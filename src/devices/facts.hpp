#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "devices/vendor.hpp"

namespace sortie {

// What a tool says of one card, in whichever format, by paths such as "memory_usage/total". They
// are in lower case, and come in the tool's order.
class Facts {
 public:
  using Keys = std::initializer_list<std::string_view>;

  void add(std::string_view path, std::string_view text);

  // By the first of the keys that is there and has a value; "N/A" and the like are none. A key is
  // the end of a path, or all of it if it starts with '/'.
  std::string text(Keys keys) const;
  // The number with which that starts.
  std::optional<double> number(Keys keys) const;
  std::optional<int> integer(Keys keys) const;
  // In its own unit, else in `unit`.
  std::optional<Bytes> size(Keys keys, int64_t unit = MiB) const;
  Strings all(std::string_view key) const;

 private:
  std::vector<std::pair<std::string, std::string>> facts_;
};

// These throw for output of another form, naming the tool.
// Each element of that name beneath the top one, with the top one's plain children.
std::vector<Facts> cards_in_xml(const std::string& text, std::string_view element,
                                std::string_view tool);
// Each row, by the header's names without their units.
std::vector<Facts> cards_in_csv(std::string_view text, std::string_view tool);
// Each member or element of `member`, or of the whole if that is empty, with its key as "key".
std::vector<Facts> cards_in_json(std::string_view text, std::string_view member,
                                 std::string_view tool);

Error unreadable_output(std::string_view tool, std::string_view text);
// "00000000:3B:00.0" as the kernel writes it.
std::string bus_address(std::string_view text);
std::string bus_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
// From four facts in hexadecimal; empty unless the bus is there.
std::string bus_address(const std::string& domain, const std::string& bus,
                        const std::string& device, const std::string& function);

// A card as `nvidia-smi -q -x` and the tools that imitate it describe it.
DeviceReading device_in_smi_xml(const Vendor& vendor, int index, const Facts& card);

}  // namespace sortie
