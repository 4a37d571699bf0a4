#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "core/reconcile.hpp"
#include "sandbox/node_folder.hpp"

namespace sortie {

// Knows which runners are alive, and which stand by. A runner is alive while it holds its label's
// lock; its end wakes a thread here to test that. Only runners on other machines, or on kernels
// without pidfds, are tested at intervals.
class RunnerWatch {
 public:
  static constexpr size_t most_standing_by = 4;

  explicit RunnerWatch(NodeFolder folder);
  ~RunnerWatch();

  // One that an earlier server started.
  void add(AttemptId attempt, const std::optional<ProcessId>& runner);
  // One that this process started, and reaps. With a `line` it may stand by afterwards.
  void add_child(AttemptId attempt, const ProcessId& runner, Fd line, Stamp program);
  // Returns the runner that stood by and now has the attempt, if there was one. Those whose
  // `program`, the stamp of its file, is another are sent away.
  std::optional<ProcessId> hand_over(AttemptId attempt, std::string_view ticket, const Fd& label,
                                     Stamp program);
  // Returns whether its runner went on to stand by.
  bool forget(AttemptId attempt);
  std::vector<Observed> list();
  void notify(std::function<void()> on_change);

 private:
  struct Watched {
    AttemptId attempt;
    Fd exit;  // readable once it has ended
    Fd line;  // listened to in its place
    std::optional<ProcessId> child;
    Stamp program = 0;

    bool is_silent() const { return !exit && !line; }
  };

  void run();
  void listen_for_exit(uint64_t key, Watched& watched, pid_t runner);
  void hang_up(uint64_t key, Watched& watched);
  bool hear(uint64_t key, Watched& watched);
  bool still_locked(AttemptId attempt) const;
  bool has_ended(Watched& watched) const;
  void note_ends(std::vector<uint64_t> keys);

  NodeFolder folder_;
  Fd epoll_;
  Bell bell_;
  std::mutex mutex_;
  std::map<uint64_t, Watched> watched_;
  uint64_t last_key_ = 0;
  std::map<AttemptId, uint64_t> runners_;  // each attempt's latest, alive while it is watched
  std::vector<uint64_t> standing_by_;
  std::function<void()> on_change_;
  bool closing_ = false;
  std::jthread thread_;
};

}  // namespace sortie
