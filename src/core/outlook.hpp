#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/schedule.hpp"

namespace sortie {

// What a job that waits could have once running ones end.
class Outlook {
 public:
  // `among` are the devices that it may get. All of this outlives the outlook.
  Outlook(const QueuedJob& job, const DeviceSet& among, const Plan& plan,
          std::span<const RunningJob> running)
      : job_(job), among_(among), plan_(plan), running_(running) {}

  // Nothing if it hangs on a job without a time limit.
  std::optional<TimePoint> start_by() const;

  // The jobs of lower priority that have to go, with those that are going anyway; none if that
  // would not do. It spares higher priorities and older jobs.
  std::vector<const RunningJob*> in_the_way() const;

 private:
  struct Room {
    Resources free;
    std::vector<Slot> slots;

    void vacate(const RunningJob& job, int sign = 1);
  };

  bool fits(const Room& room) const;

  const QueuedJob& job_;
  DeviceSet among_;
  const Plan& plan_;
  std::span<const RunningJob> running_;
};

}  // namespace sortie
