#pragma once

#include "base/paths.hpp"
#include "base/process.hpp"
#include "core/ids.hpp"

namespace sortie {

// Says whose a run folder is. It lies in the file whose lock the runner holds for as long as it
// lives, which every machine that shares the disk can test.
struct RunLabel {
  int version = 1;  // of the run folder and the spool in it
  JobId job;
  int node = 0;
  std::optional<ProcessId> runner;
  std::optional<AttemptId> attempt;  // another, if a power cut has undone the wiping
};
BOOST_DESCRIBE_STRUCT(RunLabel, (), (version, job, node, runner, attempt))

// The runner gets the locked label under this descriptor.
constexpr int run_lock_descriptor = 3;

// What one pool of one server keeps on a machine.
class NodeFolder {
 public:
  explicit NodeFolder(std::string root) : root_(std::move(root)) {}

  const std::string& root() const { return root_; }

  // One for each attempt: its label, spool and last report.
  std::string runs() const { return join_path(root_, "runs"); }
  std::string run(AttemptId attempt, std::string_view file = {}) const {
    return join_path(join_path(runs(), attempt.str()), file);
  }
  std::string label(AttemptId attempt) const { return run(attempt, "label"); }
  // Links the run's folder to one of its control groups, whose name ends in the attempt's id.
  // Without that, nobody could remove the group after the runner's death.
  bool note_cgroup(AttemptId attempt, const std::string& path) const;
  // Leaves only the files that every attempt has, filled with zeros. Making and deleting them is
  // a tenth of what a short job costs, so the pool gives such a folder to the next attempt.
  void wipe_run(AttemptId attempt) const;
  std::string wiped_runs() const { return join_path(root_, "wiped"); }

  // A job's working and output folders. Every attempt has them at the same path, since checkpoints
  // often hold absolute ones.
  std::string job(JobId id, int node) const;
  // Those of finished jobs, kept so that the next one need only apply what differs.
  std::string spares() const { return join_path(root_, "spare"); }
  // The copies of datasets, models and layers of images that jobs share.
  std::string inputs() const { return join_path(root_, "inputs"); }
  // Held by the runner that runs that setup.
  std::string setup_lock(const Digest& key) const {
    return join_path(root_, "setups/" + key.str());
  }
  // What SORTIE_CACHE_DIR names.
  std::string cache(UserId user) const;

  std::optional<RunLabel> read_label(AttemptId attempt) const;
  // Kills whatever still runs for an attempt on this machine, but for the caller.
  void kill_leftovers(AttemptId attempt) const;

 private:
  std::string root_;
};

// Where that lies, in a server's folder for bulk data.
std::string node_folder_of(const std::string& bulk_folder, const std::string& pool,
                           ServerId server);

}  // namespace sortie
