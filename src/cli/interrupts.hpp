#pragma once

#include <thread>

#include "cli/session.hpp"

namespace sortie::cli {

// While it lives, the first Ctrl-C stops the job and the second leaves at once. One that comes
// before the job has an id takes effect as soon as it has.
class StopOnInterrupt {
 public:
  StopOnInterrupt();
  ~StopOnInterrupt();

  void watch(Session& session, const std::vector<JobId>& jobs);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::jthread thread_;
};

}  // namespace sortie::cli
