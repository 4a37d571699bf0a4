#include "core/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <map>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace sortie {
namespace {

// Runs of letters and digits, in lower case.
Strings words_of(std::string_view text) {
  std::string plain = lowercase(text);
  for (char& c : plain) {
    if (contains("-_/[](),", {&c, 1})) c = ' ';
  }
  Strings words;
  for (const std::string_view word : split(plain, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

// "910b" names the 910B3, "80g" the 80GB and "mlu370" the MLU370-X8; a number is never cut.
bool names_word(std::string_view wanted, std::string_view word) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const bool has_number = std::ranges::any_of(wanted, is_digit);
  return word == wanted || (has_number && word.starts_with(wanted) && !is_digit(wanted.back()));
}

}  // namespace

DeviceRequest DeviceRequest::parse(std::string_view text) {
  const auto refusal = [&](std::string_view why) {
    return Error{Code::invalid, fmt::format("{} {}", quote(text), why)}.hint(
        "write N or MODEL:N, like 1, 0.5 or A100:2");
  };
  const std::string plain = replace_all(trim(text), "：", ":");
  const size_t colon = plain.rfind(':');
  DeviceRequest request{colon == std::string::npos
                            ? ""
                            : std::string{trim(std::string_view{plain}.substr(0, colon))}};
  const auto number = to_number(trim(std::string_view{plain}.substr(colon + 1)));
  const bool is_name = !plain.empty() && std::isalnum(static_cast<unsigned char>(plain[0])) != 0 &&
                       plain.find_first_not_of("0123456789., ") != std::string::npos;
  if (!number && colon == std::string::npos && is_name && lowercase(plain) != "all")
    return {plain, one_gpu};
  if (!number || !(*number >= 0) || (colon != std::string::npos && request.model.empty()) ||
      request.model.size() > 200)
    throw refusal("is not a number of devices");
  if (*number > most_devices)
    throw refusal(
        fmt::format("is more than {} devices; a model goes before a colon", most_devices));
  request.count = {std::llround(*number * Gpus::scale)};
  if (request.count.count == 0 && *number > 0) throw refusal("is too small a share");
  if (request.is_share() && request.count > one_gpu)
    throw refusal("is neither a whole number nor a part of one device");
  return request;
}

std::string DeviceRequest::str() const {
  return fmt::format("{}{}{}", model, model.empty() ? "" : ":",
                     static_cast<double>(count.count) / Gpus::scale);
}

std::vector<Device> Survey::devices() const {
  std::vector<Device> all;
  all.reserve(entries.size());
  for (const Entry& entry : entries) all.push_back(entry.device);
  return all;
}

bool is_named(const Device& device, std::string_view model) {
  Strings own = words_of(device.vendor + " " + device.model);
  // Also as people run words together or apart: RTX4090, Ascend910B, MLU 370.
  for (size_t i = 0, count = own.size(); i + 1 < count; ++i) own.push_back(own[i] + own[i + 1]);
  const auto has = [&](const std::string& wanted) {
    return std::ranges::any_of(own, std::bind_front(names_word, wanted));
  };
  const Strings wanted = words_of(model);
  return std::ranges::all_of(wanted, has) || has(join(wanted, ""));
}

std::optional<std::string> outside_use(const DeviceReading& device) {
  if (device.processes) {
    Strings pids;
    for (const int pid : *device.processes) pids.push_back(std::to_string(pid));
    if (!pids.empty()) return fmt::format("process {} outside Sortie", join_some(pids, 3));
  }
  // Processes of other containers are not listed. An idle card's driver takes some memory too.
  const Bytes idle{std::max(3 * GiB / 2, device.memory.value_or(Bytes{}).count / 8)};
  if (device.memory_used > idle)
    return fmt::format("something outside Sortie that holds {}", to_text(*device.memory_used));
  if (!device.processes && device.utilization > 50)
    return fmt::format("something outside Sortie that keeps it {:.0f}% busy", *device.utilization);
  return std::nullopt;
}

std::string to_text(const DeviceRequest& request) {
  const std::string noun = request.model.empty() ? "device" : printable(request.model) + " device";
  if (!request.is_share()) return counted(request.count.count / Gpus::scale, noun);
  return fmt::format("{} of one {}", DeviceRequest{"", request.count}.str(), noun);
}

std::string inventory_text(std::span<const Device> devices) {
  std::map<std::string, int> counts;
  for (const Device& device : devices) {
    ++counts[contains(lowercase(device.model), device.vendor) ? device.model
                                                              : device.vendor + " " + device.model];
  }
  Strings parts;
  for (const auto& [name, count] : counts)
    parts.push_back(fmt::format("{} {}", count, printable(trim(name))));
  return parts.empty() ? "none" : join(parts, " and ");
}

}  // namespace sortie
