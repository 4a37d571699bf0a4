#include "snapshot/read_ahead.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"

namespace sortie {
namespace {

constexpr size_t first_look = 4;  // after so many names
constexpr size_t stretch = 128;
// The kernel reads further ahead within a file by itself.
constexpr int64_t file_start = 128 * KiB;

int64_t blocks_read() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock;
}

// Whatever goes wrong here is left to the reader to find.
void ask_for(int folder, const Strings& names) {
  for (const std::string& name : names) {
    struct stat status{};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
      continue;
    if (const Fd file = try_open(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW))
      posix_fadvise(file.get(), 0, file_start, POSIX_FADV_WILLNEED);
  }
}

}  // namespace

void ReadAhead::step() {
  const size_t index = reached_++;
  if (names_.size() < 4 * first_look) return;
  if (index == 0) blocks_ = blocks_read();
  if (index % stretch != first_look) return;
  const int64_t before = std::exchange(blocks_, blocks_read());
  if (blocks_ == before) return;
  Strings next;
  const size_t end = std::min(names_.size(), index + 2 * stretch);
  for (asked_ = std::max(asked_, index + 1); asked_ < end; ++asked_) {
    if (wanted_(names_[asked_])) next.push_back(names_[asked_]);
  }
  if (next.empty()) return;
  if (asking_.valid()) asking_.wait();
  asking_ = std::async(std::launch::async, ask_for, folder_, std::move(next));
}

}  // namespace sortie
