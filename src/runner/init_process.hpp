#pragma once

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "sandbox/container.hpp"

namespace sortie {

// A running `sortie-runner init`, on the machine itself or as the first process of a container.
class InitProcess {
 public:
  InitProcess();
  // `entrances` are those of its command's restraints. With `one_stream` all output counts as
  // errors.
  InitProcess(Container container, const Strings& entrances, bool one_stream);
  InitProcess(const InitProcess&) = delete;
  ~InitProcess() { end(); }

  // What the container's init calls the entrance in that place.
  static std::string entrance_inside(size_t place);

  // Hangs up, at which init ends all that it started. Returns the wait status of init or the
  // runtime.
  int end();
  // For a runtime that hangs.
  void kill() const;
  // What the runtime said, once it has ended.
  std::string complaint();

  Fd socket;
  std::array<Fd, 2> output;

 private:
  void start(Strings arguments, const std::vector<int>& before, const std::vector<int>& after,
             bool one_stream);

  pid_t pid_ = 0;
  int status_ = 0;
  std::string runtime_log_;
};

}  // namespace sortie
