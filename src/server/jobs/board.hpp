#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "api/wire.hpp"
#include "core/reconcile.hpp"
#include "core/schedule.hpp"
#include "server/jobs/device_book.hpp"

namespace sortie {

// An attempt that its pool has not released.
struct LiveAttempt {
  JobId job;
  std::string pool;
  std::optional<Resources> holds;  // until its command has ended
  std::string token;
  Recorded::Stage stage = Recorded::Stage::intended;
  int tries = 0;
  std::optional<Reason> launch_problem;
  bool contained = false;
  std::vector<Device> devices;  // that it holds for as long as the rest
  Gpus share;                   // of each
};

// The queues and the live attempts: a copy in memory of what the database says of active jobs.
// Only changes of the database touch it, one at a time, but for the readers that say otherwise.
class Board {
 public:
  // Has a pool's devices read again, once their last reading is so old.
  using Ask = std::function<void(const std::string& pool, Duration age)>;

  // The pools' capacities, by name.
  explicit Board(const std::map<std::string, Resources>& capacities, Ask ask = {});

  void set_survey(const std::string& pool, Survey survey);
  void clear();

  // `after` are the jobs that have yet to succeed.
  void enqueue(JobId id, const JobSpec& spec, std::set<JobId> after);
  void dequeue(JobId id);
  void set_priority(JobId id, int priority);
  // For a job that has ended: returns those that waited for it, which no longer do.
  std::vector<JobId> settle(JobId ended);

  void add(AttemptId id, LiveAttempt attempt);
  LiveAttempt* find(AttemptId id);
  void free_resources(AttemptId id);
  void drop(AttemptId id);
  std::vector<Recorded> recorded(const std::string& pool) const;
  Resources needs(const JobSpec& spec) const;

  // Schedules the pools in which something has changed, and dequeues the jobs that start, each with
  // its devices.
  std::vector<std::pair<JobId, std::vector<Device>>> take_starts();

  // From any thread, as of the last scheduling.
  void explain_waits(std::span<Job> jobs) const;
  void describe_load(api::PoolInfo& pool) const;

 private:
  struct Queue {
    Resources capacity, used;
    std::vector<QueuedJob> jobs;  // in order
    DeviceBook book;
    bool changed = true;
    std::shared_ptr<const Plan> plan;  // guarded by the mutex
  };
  struct Waiting {
    Queue* queue;  // none if it cannot run under the present settings
    int priority;
    std::set<JobId> after;
    std::shared_ptr<const std::pair<DeviceRequest, ImageNeeds>> wish;  // of one that needs devices
  };

  Queue* queue_of(const std::string& pool);
  // Its entry, in a queue that now counts as changed.
  QueuedJob* edit(JobId id);
  std::shared_ptr<const Plan> plan_of(const Queue& queue) const;
  std::optional<Reason> obstacle(const JobSpec& spec) const;

  Ask ask_;
  std::map<std::string, Queue> queues_;
  std::map<JobId, Waiting> waiting_;
  std::multimap<JobId, JobId> dependents_;
  std::map<AttemptId, LiveAttempt> live_;
  std::multiset<JobId> with_live_attempt_;
  mutable std::mutex mutex_;
};

}  // namespace sortie
