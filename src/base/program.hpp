#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

// Running other people's programs, which may fail or hang.

namespace sortie {

struct ProgramRun {
  Strings arguments;  // the first is the program's path
  Environment environment;
  std::string folder;  // where it runs; empty for the current one
  Duration patience = 30s;
  // Called several times a second. It throws to cancel, and returns true to renew the patience.
  std::function<bool()> tick;
  std::stop_token stop;
  size_t most_output = 16 * MiB;  // of each stream; beyond that it is no longer read
};

struct ProgramResult {
  std::optional<int> status;  // as waitpid() gives it; none if it was killed for taking too long
  std::string output, errors;

  bool succeeded() const { return status == 0; }
  // Why it did not, with its own last words.
  std::string complaint() const;
};

// Kills it with all that it started unless it ends in time, and never waits for one that cannot
// die.
ProgramResult run_program(const ProgramRun& run);

// Its standard output, or nothing if it failed.
std::optional<std::string> output_of(const Strings& arguments, const Environment& environment,
                                     Duration patience);

// A folder that is removed with all in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace sortie
