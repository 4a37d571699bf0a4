#pragma once

#include <functional>
#include <future>

#include "base/text.hpp"

namespace sortie {

// Asks the disk for the next files of a folder while the earlier ones are read, since it answers
// many requests at once much sooner than one after another. It is idle while all comes from memory.
class ReadAhead {
 public:
  using Wanted = std::function<bool(const std::string& name)>;

  // The folder and its names outlive this. `wanted` tells which of them will be read.
  ReadAhead(int folder, const Strings& names, Wanted wanted)
      : folder_(folder), names_(names), wanted_(std::move(wanted)) {}

  // Called before each name is dealt with.
  void step();

 private:
  int folder_;
  const Strings& names_;
  Wanted wanted_;
  size_t reached_ = 0;
  size_t asked_ = 0;    // for the names before this one
  int64_t blocks_ = 0;  // that the process had read from disk at the last look
  std::future<void> asking_;
};

}  // namespace sortie
