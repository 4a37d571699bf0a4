#include "runner/device_meter.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/pause.hpp"
#include "devices/discovery.hpp"

namespace sortie {

DeviceMeter::DeviceMeter(std::vector<Device> devices, Duration patience)
    : devices_(std::move(devices)), patience_(patience) {
  const Vendor* vendor = devices_.empty() ? nullptr : find_vendor(devices_.front().vendor);
  if (vendor != nullptr && is_installed(*vendor))
    thread_ = std::jthread{[this, vendor](const std::stop_token& stop) { watch(*vendor, stop); }};
}

std::vector<DeviceUse> DeviceMeter::latest() const {
  const std::scoped_lock lock{mutex_};
  return Steady::now() < good_until_ ? latest_ : std::vector<DeviceUse>{};
}

void DeviceMeter::watch(const Vendor& vendor, const std::stop_token& stop) {
  const auto start = Steady::now();
  for (Duration pause = 500ms; pause_for(pause, stop);) {
    const auto began = Steady::now();
    Readings readings;
    try {
      readings = sample_devices(vendor, patience_, stop);
    } catch (const std::exception&) {
      // The figures are missing for a while; 'sortie devices' says why.
    }
    const auto took = std::chrono::duration_cast<Duration>(Steady::now() - began);
    pause = std::clamp<Duration>(5 * took, began - start < 10min ? 1s : 5s, 1min);
    std::vector<DeviceUse> uses;
    for (const Device& device : devices_) {
      const auto found = std::ranges::find_if(readings, [&](const Device& read) {
        return device.uuid.empty() || read.uuid.empty() ? read.index == device.index
                                                        : read.uuid == device.uuid;
      });
      uses.push_back(found != readings.end() ? DeviceUse{*found} : DeviceUse{});
    }
    const std::scoped_lock lock{mutex_};
    latest_ = std::move(uses);
    good_until_ = Steady::now() + 2 * (pause + took) + 2s;
  }
}

}  // namespace sortie
