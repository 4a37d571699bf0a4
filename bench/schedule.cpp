// Times scheduling passes over 10,000 queued jobs of 200 users, and prints each in milliseconds.

#include "core/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>

namespace {

using namespace sortie;

constexpr int64_t users = 200, jobs = 10'000, devices = 16;

// Most of the pool is taken, and what is left does not suit the first in the queue.
Circumstances busy_pool(std::vector<Slot>& slots, Resources& free, std::mt19937& random) {
  Circumstances around{.now = now(), .capacity = free, .fair = true, .preempts = true};
  for (int64_t user = 1; user <= users; ++user) {
    around.users[user] = {static_cast<double>(random() % 100'000), 4, {8 * Gpus::scale}};
    around.projects[user] = {};
  }
  for (int index = 0; index < devices; ++index) {
    slots.push_back({{.vendor = "nvidia", .model = "A100", .index = index, .numa = index / 8}});
    if (index >= devices - 3) continue;
    slots.back().used = one_gpu;
    const RunningJob job{{jobs + 1 + index},     0,       {{8000}, {32 * GiB}},
                         DeviceSet{}.set(index), one_gpu, around.now + 1h * (index + 1)};
    free = free - around.running.emplace_back(job).holds;
  }
  return around;
}

std::vector<QueuedJob> long_queue(std::mt19937& random) {
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random()) % end; };
  std::vector<QueuedJob> queue;
  for (int64_t id = 1; id <= jobs; ++id) {
    const int64_t user = 1 + below(users);
    queue.push_back({.id = {id},
                     .priority = static_cast<int>(-below(2)),
                     .needs = {{1000 * (1 + below(32))}, {GiB * (1 + below(64))}},
                     .gpus = {below(5) == 0 ? 0 : Gpus::scale << below(4)},
                     .eligible = (1 << devices) - 1,
                     .owner = {{user}, {user}},
                     .length = below(3) == 0 ? std::nullopt
                                             : std::optional<Duration>{10min * (1 + below(100))}});
  }
  std::ranges::sort(queue, goes_before);
  return queue;
}

}  // namespace

int main(int count, char** arguments) try {
  const int64_t rounds = parse_integer(count > 1 ? arguments[1] : "1", 1, 100'000);
  for (int64_t round = 0; round < rounds; ++round) {
    std::mt19937 random{static_cast<unsigned>(round)};
    std::vector<Slot> slots;
    Resources free{{128'000}, {1024 * GiB}};
    const Circumstances around = busy_pool(slots, free, random);
    const std::vector<QueuedJob> queue = long_queue(random);
    const auto start = Steady::now();
    const Plan plan = schedule(free, queue, slots, around);
    const std::chrono::duration<double, std::milli> took = Steady::now() - start;
    if (plan.start.size() + plan.waiting.size() != queue.size()) return 1;
    fmt::print("{}\n", took.count());
  }
  return 0;
} catch (const std::exception& failure) {
  fprintf(stderr, "%s\n", failure.what());
  return 1;
}
