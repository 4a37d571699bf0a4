#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/clock.hpp"

namespace sortie {

// Sleeps; false once the thread is to stop.
inline bool pause_for(Duration time, const std::stop_token& stop) {
  std::mutex own;
  std::unique_lock lock{own};
  std::condition_variable_any{}.wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace sortie
