#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "devices/vendor.hpp"

namespace sortie {

// Reads this machine's devices: each vendor's on a thread of its own, once at first and then only
// when asked. So a tool that hangs holds up nothing else. Called from any thread.
class DeviceWatch {
 public:
  // With `declared` ones, it looks for no others.
  DeviceWatch(const std::optional<std::vector<Device>>& declared, Duration patience);

  Survey survey() const;
  // Has the devices read again, once their last reading is so old.
  void ask(Duration age);
  // `on_change` is called after each reading. An empty one ends the calls.
  void notify(std::function<void()> on_change);

 private:
  struct Source {
    const Vendor* vendor;
    std::vector<Survey::Entry> entries;
    std::optional<std::string> problem;
    std::optional<Steady::time_point> ended, due;
    bool reading = false;
  };

  void watch(Source& source, const std::stop_token& stop);

  std::vector<Survey::Entry> declared_;
  Strings installed_;  // the vendors whose software is there
  Duration patience_;
  mutable std::mutex mutex_;
  std::condition_variable_any asked_;
  std::function<void()> on_change_;
  std::deque<Source> sources_;
  std::vector<std::jthread> threads_;
};

}  // namespace sortie
