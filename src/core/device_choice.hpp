#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/device.hpp"

// Which devices a job gets.

namespace sortie {

struct Slot {
  enum class Condition : uint8_t {
    usable,
    unread,  // its last reading is too old to give it out on
    busy,    // with a process outside Sortie
    faulty,  // or drained
  };
  Device device;
  Gpus used;
  Condition condition = Condition::usable;
  std::string trouble;  // of a busy or faulty one
};

// As close together as can be: of one vendor, and if possible of one model, ring and NUMA node. Of
// several such groups the smallest is taken, which keeps the large ones whole. A share goes to the
// fullest device that has room. Nothing if there are too few.
std::optional<DeviceSet> choose_devices(std::span<const Slot> slots, const DeviceSet& among,
                                        Gpus count);

}  // namespace sortie
