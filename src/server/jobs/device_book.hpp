#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/device.hpp"
#include "core/device_choice.hpp"
#include "core/preflight.hpp"

namespace sortie {

// What the scheduler knows of one pool's devices. A device is given out only on a recent reading
// that began after its last job had ended.
class DeviceBook {
 public:
  enum class News : uint8_t { none, readings, inventory };
  News update(Survey survey);

  const std::vector<Device>& devices() const { return devices_; }

  // `share` is of each device. They need not be in the survey yet.
  void hold(std::span<const Device> devices, Gpus share);
  void release(std::span<const Device> devices, Gpus share, Steady::time_point now);
  void forget_holds() { held_.clear(); }

  std::vector<Slot> slots(Steady::time_point now) const;

 private:
  Survey survey_;
  std::vector<Device> devices_;
  std::vector<std::pair<Device, Gpus>> held_;
  std::map<std::string, Steady::time_point> released_;  // by id
};

// Also across a restart, and when one of them was declared.
inline bool is_same_device(const Device& a, const Device& b) {
  return a.uuid.empty() || b.uuid.empty() ? a.id == b.id : a.uuid == b.uuid;
}

}  // namespace sortie
