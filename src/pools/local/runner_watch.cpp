#include "pools/local/runner_watch.hpp"

#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "sandbox/descriptors.hpp"

namespace sortie {
namespace {

constexpr int poll_interval_ms = 200;
constexpr uint64_t bell_key = 0, no_runner = 0;

bool listen_to(const Fd& epoll, int fd, uint64_t key) {
  epoll_event event{EPOLLIN, {.u64 = key}};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, fd, &event) == 0;
}

void stop_listening(const Fd& epoll, Fd& fd) {
  if (fd) epoll_ctl(epoll.get(), EPOLL_CTL_DEL, fd.get(), nullptr);
  fd.close();
}

}  // namespace

RunnerWatch::RunnerWatch(NodeFolder folder)
    : folder_(std::move(folder)), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!listen_to(epoll_, bell_.fd(), bell_key)) throw system_error("watch processes");
  thread_ = std::jthread{[this] { run(); }};
}

RunnerWatch::~RunnerWatch() {
  const std::scoped_lock lock{mutex_};
  closing_ = true;
  bell_.ring();
}

void RunnerWatch::listen_for_exit(uint64_t key, Watched& watched, pid_t runner) {
  watched.exit = watch_process(runner);
  if (watched.exit && !listen_to(epoll_, watched.exit.get(), key)) watched.exit.close();
}

void RunnerWatch::add(AttemptId attempt, const std::optional<ProcessId>& runner) {
  const std::scoped_lock lock{mutex_};
  const uint64_t key = runners_[attempt] = ++last_key_;
  if (!still_locked(attempt)) return;
  Watched& watched = watched_.emplace(key, Watched{attempt}).first->second;
  if (runner && runner->of_this_boot()) listen_for_exit(key, watched, runner->pid);
  // Checked after opening, so that the descriptor is not that of a later process with its pid.
  if (runner && !runner->alive()) stop_listening(epoll_, watched.exit);
  if (!watched.exit) bell_.ring();
}

void RunnerWatch::add_child(AttemptId attempt, const ProcessId& runner, Fd line, Stamp program) {
  const std::scoped_lock lock{mutex_};
  const uint64_t key = runners_[attempt] = ++last_key_;
  Watched& watched =
      watched_.emplace(key, Watched{.attempt = attempt, .child = runner, .program = program})
          .first->second;
  if (line && listen_to(epoll_, line.get(), key)) {
    watched.line = std::move(line);
  } else {
    hang_up(key, watched);
  }
}

std::optional<ProcessId> RunnerWatch::hand_over(AttemptId attempt, std::string_view ticket,
                                                const Fd& label, Stamp program) {
  const std::scoped_lock lock{mutex_};
  while (!standing_by_.empty()) {
    const uint64_t key = standing_by_.back();
    standing_by_.pop_back();
    Watched& watched = watched_.at(key);
    if (watched.program != program ||
        !send_descriptors(watched.line.get(), ticket, {label.get()})) {
      hang_up(key, watched);
      continue;
    }
    watched.attempt = attempt;
    runners_[attempt] = key;
    return watched.child;
  }
  return std::nullopt;
}

bool RunnerWatch::forget(AttemptId attempt) {
  const std::scoped_lock lock{mutex_};
  const auto entry = runners_.extract(attempt);
  return entry && entry.mapped() == no_runner;
}

std::vector<Observed> RunnerWatch::list() {
  const std::scoped_lock lock{mutex_};
  std::vector<Observed> all;
  all.reserve(runners_.size());
  for (const auto& [attempt, key] : runners_) all.push_back({attempt, watched_.contains(key)});
  return all;
}

void RunnerWatch::notify(std::function<void()> on_change) {
  const std::scoped_lock lock{mutex_};
  on_change_ = std::move(on_change);
}

bool RunnerWatch::still_locked(AttemptId attempt) const {
  const Fd label = try_open(AT_FDCWD, folder_.label(attempt), O_RDWR);
  // A lock that cannot be tested counts as held: unreachable is not dead.
  if (!label) return errno != ENOENT && errno != ENOTDIR;
  return flock(label.get(), LOCK_EX | LOCK_NB) != 0 || flock(label.get(), LOCK_UN) != 0;
}

void RunnerWatch::hang_up(uint64_t key, Watched& watched) {
  stop_listening(epoll_, watched.line);
  listen_for_exit(key, watched, watched.child.value().pid);
  if (!watched.exit) bell_.ring();
}

// What came down a line. Returns whether the runner is done with its attempt.
bool RunnerWatch::hear(uint64_t key, Watched& watched) {
  char word = 0;
  const bool ready = recv(watched.line.get(), &word, 1, MSG_DONTWAIT) > 0;
  if (const auto found = runners_.find(watched.attempt);
      ready && found != runners_.end() && found->second == key)
    found->second = no_runner;
  std::erase(standing_by_, key);
  if (ready && standing_by_.size() < most_standing_by) {
    standing_by_.push_back(key);
  } else {
    hang_up(key, watched);
  }
  return ready;
}

bool RunnerWatch::has_ended(Watched& watched) const {
  stop_listening(epoll_, watched.exit);
  if (watched.child && waitpid(watched.child->pid, nullptr, WNOHANG) == 0) return false;
  watched.child.reset();
  return !still_locked(watched.attempt);
}

// Looks at those that gave a sign, and at all that can give none.
void RunnerWatch::note_ends(std::vector<uint64_t> keys) {
  std::ranges::sort(keys);
  bool changed = false;
  for (auto each = watched_.begin(); each != watched_.end();) {
    auto& [key, watched] = *each;
    const bool due = watched.is_silent() || std::ranges::binary_search(keys, key);
    const bool ended = due && !watched.line && has_ended(watched);
    changed |= ended || (due && watched.line && hear(key, watched));
    each = ended ? watched_.erase(each) : std::next(each);
  }
  if (changed && on_change_) on_change_();
}

void RunnerWatch::run() {
  for (int timeout = -1;;) {
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
    std::vector<uint64_t> keys;
    for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
      keys.push_back(uint64_t{event.data.u64});
    }
    bell_.clear();
    const std::scoped_lock lock{mutex_};
    if (closing_) return;
    note_ends(std::move(keys));
    const auto is_silent = [](const auto& each) { return each.second.is_silent(); };
    timeout = std::ranges::any_of(watched_, is_silent) ? poll_interval_ms : -1;
  }
}

}  // namespace sortie
