#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/device_choice.hpp"
#include "core/job.hpp"

// Which of a pool's queued jobs start, and why the others wait.
namespace sortie {

struct Resources {
  Cpus cpus;
  Bytes memory;

  bool fits_in(const Resources& room) const { return cpus <= room.cpus && memory <= room.memory; }
  Resources operator+(const Resources& more) const {
    return {cpus + more.cpus, memory + more.memory};
  }
  Resources operator-(const Resources& less) const {
    return {cpus - less.cpus, memory - less.memory};
  }
};
BOOST_DESCRIBE_STRUCT(Resources, (), (cpus, memory))

// What a job holds while it runs in a pool of this capacity.
Resources needs_of(const JobSpec& spec, const Resources& capacity);

// Throws Code::never_fits for more than the whole pool.
void check_fits(const Resources& needs, const Resources& capacity, std::string_view pool);

struct QueuedJob {
  JobId id;
  int priority = 0;
  Resources needs;
  std::optional<JobId> after;  // one of the jobs that must succeed first
  bool held = false;           // its last attempt is not cleared away yet
  Gpus gpus;
  DeviceSet eligible;
};

// The order of a queue: by priority, then by age.
bool goes_before(const QueuedJob& a, const QueuedJob& b);

struct Wait {
  enum class For : uint8_t { cpus, memory, turn, dependency, last_attempt, devices };

  JobId job;
  For what = For::turn;
  int place = 0;    // from 1, among the jobs that are ready to start
  JobId other;      // the first in the queue, or the dependency
  Resources needs;  // of this job
  Gpus gpus;
  DeviceSet eligible;
};

struct Plan {
  std::vector<JobId> start;
  std::vector<Wait> waiting;
  Resources free;                      // after the starts
  std::vector<Slot> slots;             // likewise
  std::map<JobId, DeviceSet> devices;  // of the jobs that start
  // Set if a job waits on what a new reading of the devices may change: how old that may be.
  std::optional<Duration> reading_due;
};

// `queue` is in order. No job takes what one before it waits for, so a large job never starves. One
// that waits for devices holds up only those that could use the same.
Plan schedule(Resources free, std::span<const QueuedJob> queue, std::vector<Slot> slots = {});

Reason explain(const Wait& wait, const Resources& free, std::span<const Slot> slots = {});

}  // namespace sortie
