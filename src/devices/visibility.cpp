#include "devices/visibility.hpp"

#include <string>

#include "devices/vendor.hpp"

namespace sortie {

void show_devices(Environment& environment, std::span<const Device> devices,
                  const Environment& others, bool in_container) {
  for (const Vendor* vendor : all_vendors()) {
    environment.erase(vendor->variable);
    // CUDA's images ask for all, which matters to a container that the job starts.
    if (environment.contains(vendor->runtime_variable))
      environment[vendor->runtime_variable] = "void";
  }
  environment.erase("ROCR_VISIBLE_DEVICES");
  for (const auto& [name, value] : others) environment[name] = value;
  environment["SORTIE_DEVICE"] = devices.empty() ? "cpu" : devices[0].type;
  environment["SORTIE_GPUS_PER_NODE"] = std::to_string(devices.size());
  environment.erase("SORTIE_DEVICE_IDS");
  if (devices.empty()) return;

  Strings seen, on_host;
  for (const Device& device : devices) {
    on_host.push_back(device.declared && !device.uuid.empty() ? device.uuid
                                                              : std::to_string(device.index));
    seen.push_back(in_container ? std::to_string(seen.size()) : on_host.back());
  }
  environment["SORTIE_DEVICE_IDS"] = join(on_host, ",");
  if (!devices[0].variable.empty()) environment[devices[0].variable] = join(seen, ",");
  if (const Vendor* vendor = find_vendor(devices[0].vendor))
    environment[vendor->runtime_variable] = join(on_host, ",");
  // CUDA would otherwise count the fastest card first.
  if (devices[0].vendor == nvidia().name) environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
}

Environment hiding_variables(const Survey& survey) {
  Environment variables;
  for (const Survey::Entry& entry : survey.entries) {
    if (!entry.device.variable.empty()) variables[entry.device.variable] = "";
  }
  for (const std::string& name : survey.vendors) {
    if (const Vendor* vendor = find_vendor(name)) variables[vendor->variable] = vendor->hidden;
  }
  return variables;
}

}  // namespace sortie
