#include "core/fair_order.hpp"

#include <queue>
#include <span>
#include <unordered_map>

namespace sortie {

std::vector<const QueuedJob*> fair_order(std::span<const QueuedJob> queue,
                                         const Circumstances& around, size_t devices) {
  std::vector<const QueuedJob*> order;
  order.reserve(queue.size());
  std::unordered_map<int64_t, std::vector<const QueuedJob*>> by_user;
  for (const QueuedJob& job : queue)
    (around.fair ? by_user[job.owner.user.count] : order).push_back(&job);

  struct Turn {
    int priority;
    double use;
    std::span<const QueuedJob* const> jobs;

    bool operator<(const Turn& other) const {
      if (priority != other.priority) return priority < other.priority;
      return use != other.use ? use > other.use : jobs.front()->id > other.jobs.front()->id;
    }
  };
  std::priority_queue<Turn> turns;
  for (const auto& [user, jobs] : by_user) {
    const auto standing = around.users.find(user);
    turns.push(
        {jobs.front()->priority, standing != around.users.end() ? standing->second.use : 0, jobs});
  }
  while (!turns.empty()) {
    const Turn turn = turns.top();
    turns.pop();
    const QueuedJob& job = *order.emplace_back(turn.jobs.front());
    const double more =
        job.after || job.held
            ? 0
            : weight_of_holding * share_of(job.needs, job.gpus, around.capacity, devices);
    if (turn.jobs.size() > 1)
      turns.push({turn.jobs[1]->priority, turn.use + more, turn.jobs.subspan(1)});
  }
  return order;
}

}  // namespace sortie
