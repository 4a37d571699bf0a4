#pragma once

#include <condition_variable>
#include <thread>

#include "api/asset_wire.hpp"
#include "server/jobs/context.hpp"
#include "server/route.hpp"
#include "server/storage/backup.hpp"

namespace sortie {

// Collects, checks and copies the store, one of them at a time.
class Upkeep {
 public:
  Upkeep(const JobContext& jobs, BackupSource source);

  // The request's retention goes before that of the settings.
  Collection collect(const api::CollectRequest& request, const Tell& tell);
  Inspection check(const Tell& tell);
  Backup back_up(const std::string& folder, const Tell& tell);

  // Counts bytes that may soon be garbage, as a checkpoint is once the next replaces it. When there
  // are many, and every few hours where the settings expire anything, it collects in the
  // background.
  void note_garbage(Bytes size);
  // Something that counts against a quota was removed: it collects soon.
  void note_removal();

 private:
  std::unique_lock<std::timed_mutex> take_turn(const Tell& tell);
  Collection sweep(const Retention& retention, bool dry_run, const Tell& tell);
  void watch(const std::stop_token& stop);

  const JobContext& jobs_;
  BackupSource source_;
  std::timed_mutex turn_;
  std::mutex mutex_;
  std::condition_variable_any noted_;
  Bytes garbage_;
  std::optional<Steady::time_point> removed_at_;
  std::jthread thread_;
};

void add_upkeep_routes(Routes& routes, Upkeep& upkeep);

}  // namespace sortie
