#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/clock.hpp"

namespace sortie {

// Lets each key have `burst` tries at once, and one more after each `interval`. Called from any
// thread.
class Throttle {
 public:
  Throttle(int burst, Duration interval) : burst_(burst), interval_(interval) {}

  // Throws Code::too_many.
  void take(const std::string& key, Steady::time_point now = Steady::now());
  // For a try that has turned out well.
  void give_back(const std::string& key);

 private:
  int burst_;
  Duration interval_;
  std::mutex mutex_;
  std::map<std::string, Steady::time_point> full_at_;
};

}  // namespace sortie
