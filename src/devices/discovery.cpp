#include "devices/discovery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/program.hpp"

namespace sortie {
namespace {

constexpr std::string_view pci_folder = "/sys/bus/pci/devices";

std::string pci_fact(std::string_view address, std::string_view name) {
  return std::string{
      trim(read_file(fmt::format("{}/{}/{}", pci_folder, address, name)).value_or(""))};
}

Readings ask_library(const Vendor& vendor, Duration patience, const std::stop_token& stop) {
  Environment environment = own_environment();
  environment.erase(vendor.variable);
  environment["LD_LIBRARY_PATH"] = join(vendor.library_folders(), ":");
  const ProgramResult result =
      run_program({.arguments = {sibling_program("sortied"), "--probe", vendor.name},
                   .environment = environment,
                   .patience = patience,
                   .stop = stop});
  if (result.succeeded()) return from_json<Readings>(result.output);
  throw Error{result.status ? Code::system : Code::unreachable,
              fmt::format("{} failed: {}", vendor.library,
                          replace_all(result.complaint(), "sortied: ", ""))};
}

Readings ask_either(const Vendor& vendor, Duration patience, const std::stop_token& stop) {
  const auto tool = vendor.find_tool();
  try {
    if (vendor.find_library()) return ask_library(vendor, patience, stop);
  } catch (const Error& error) {
    if (!tool || error.code() == Code::unreachable) throw;
  }
  if (!tool) throw Error{Code::not_found, fmt::format("{} is not installed", vendor.tool)};
  return vendor.read({vendor, *tool, patience, stop});
}

}  // namespace

bool is_installed(const Vendor& vendor) { return vendor.find_tool() || vendor.find_library(); }

Strings cards_on_bus(const Vendor& vendor) {
  Strings cards = list_folder(std::string{pci_folder});
  std::erase_if(cards, [&](const std::string& address) {
    if (pci_fact(address, "vendor") != vendor.pci) return true;
    // Huawei makes network cards and display chips too, and AMD the graphics in processors.
    const std::string kind = pci_fact(address, "class");
    const bool display = kind.starts_with("0x03") && &vendor != &ascend() &&
                         (&vendor != &amd() || kind.starts_with("0x0380"));
    return !display && !kind.starts_with("0x12") && !kind.starts_with("0x0b40");
  });
  return cards;
}

Readings read_devices(const Vendor& vendor, Duration patience, const std::stop_token& stop) {
  if (vendor.prepare != nullptr) vendor.prepare(patience);
  Readings devices = ask_either(vendor, patience, stop);
  std::ranges::stable_sort(devices, {}, &Device::index);
  for (DeviceReading& device : devices) {
    if (const auto node = to_integer(pci_fact(device.bus, "numa_node")); node >= 0)
      device.numa = static_cast<int>(*node);
    if (vendor.complete != nullptr) vendor.complete(device);
  }
  return devices;
}

Readings sample_devices(const Vendor& vendor, Duration patience, const std::stop_token& stop) {
  const auto tool = vendor.find_tool();
  if (!tool) return ask_either(vendor, patience, stop);
  try {
    return (vendor.sample != nullptr ? vendor.sample
                                     : vendor.read)({vendor, *tool, patience, stop});
  } catch (const Error& error) {
    if (error.code() == Code::unreachable || !vendor.find_library()) throw;
    return ask_library(vendor, patience, stop);
  }
}

}  // namespace sortie
