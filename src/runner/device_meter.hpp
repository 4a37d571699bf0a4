#pragma once

#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/device.hpp"
#include "devices/vendor.hpp"

namespace sortie {

// Samples a job's devices on a thread of its own, since a vendor's tool may take seconds, or hang.
class DeviceMeter {
 public:
  DeviceMeter(std::vector<Device> devices, Duration patience);

  // In the order of the devices; empty while nothing recent is known.
  std::vector<DeviceUse> latest() const;

 private:
  void watch(const Vendor& vendor, const std::stop_token& stop);

  std::vector<Device> devices_;
  Duration patience_;
  mutable std::mutex mutex_;
  std::vector<DeviceUse> latest_;
  Steady::time_point good_until_;
  std::jthread thread_;
};

}  // namespace sortie
