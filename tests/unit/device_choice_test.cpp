#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "core/schedule.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

using Condition = Slot::Condition;

Slot slot_of(int index, std::string vendor = "nvidia", std::optional<int> numa = {}) {
  return {{.id = fmt::format("{}:{}", vendor, index),
           .vendor = vendor,
           .model = "X",
           .index = index,
           .numa = numa}};
}

DeviceSet all_of(std::span<const Slot> slots) { return DeviceSet{(1ULL << slots.size()) - 1}; }

constexpr Resources plenty{{1'000'000}, {1000 * GiB}};

TEST(Devices, AreNeverGivenTwiceNorOfTwoVendorsNorWhenTroubled) {
  for_all(500, [] {
    std::vector<Slot> slots;
    for (int index = static_cast<int>(pick(1, 10)); index > 0; --index) {
      Slot& slot = slots.emplace_back(
          slot_of(index, pick_text({"nvidia", "ascend"}), static_cast<int>(pick(0, 1))));
      if (one_in(4)) slot.used = {250 * pick(1, 4)};
      if (one_in(4))
        slot.condition =
            pick_from(std::array{Condition::unread, Condition::busy, Condition::faulty});
    }
    std::vector<QueuedJob> queue;
    for (int64_t id = 1, jobs = pick(1, 12); id <= jobs; ++id)
      queue.push_back({.id = {id},
                       .gpus = {one_in(3) ? 250 * pick(1, 3) : 1000 * pick(1, 3)},
                       .eligible = DeviceSet(pick(0, 1023)) & all_of(slots)});

    const Plan plan = schedule(plenty, queue, slots);

    for (const JobId id : plan.start) {
      const QueuedJob& job = queue.at(id.count - 1);
      const DeviceSet given = plan.devices.at(id);
      EXPECT_EQ(given & job.eligible, given);
      EXPECT_EQ(given.count(), (job.gpus.count + 999) / 1000);
      std::set<std::string> vendors;
      for (size_t i = 0; i < slots.size(); ++i) {
        if (!given[i]) continue;
        vendors.insert(slots[i].device.vendor);
        EXPECT_EQ(slots[i].condition, Condition::usable);
        EXPECT_LE((slots[i].used += std::min(job.gpus, one_gpu)).count, one_gpu.count);
      }
      EXPECT_EQ(vendors.size(), 1);
    }
  });
}

TEST(Devices, OfOneJobShareANumaNodeWhereOneHasEnough) {
  std::vector<Slot> slots;
  slots.reserve(6);
  for (int index = 0; index < 6; ++index) slots.push_back(slot_of(index, "nvidia", index / 3));
  slots[0].used = slots[1].used = one_gpu;
  EXPECT_EQ(choose_devices(slots, all_of(slots), {2000}), DeviceSet{0b011000});
  EXPECT_EQ(choose_devices(slots, all_of(slots), {1000}), DeviceSet{0b000100});
  EXPECT_EQ(choose_devices(slots, all_of(slots), {4000}), DeviceSet{0b111100});
  EXPECT_EQ(choose_devices(slots, all_of(slots), {5000}), std::nullopt);
}

TEST(Devices, AreKeptForALargeJobWhileThoseWithoutAnyPass) {
  std::vector slots{slot_of(0), slot_of(1)};
  slots[0].used = one_gpu;
  const std::vector<QueuedJob> queue{{.id = {1}, .gpus = {2000}, .eligible = 0b11},
                                     {.id = {2}, .gpus = one_gpu, .eligible = 0b11},
                                     {.id = {3}}};
  const Plan plan = schedule(plenty, queue, slots);
  EXPECT_EQ(plan.start, std::vector{JobId{3}});
  EXPECT_CONTAINS(explain(plan.waiting.at(1), plan.free, plan.slots).message, "job 1 goes first");
}

TEST(Devices, AreNotKeptForAJobThatWaitsOnARepair) {
  std::vector slots{slot_of(0), slot_of(1)};
  slots[0].condition = Condition::faulty;
  const std::vector<QueuedJob> queue{{.id = {1}, .gpus = {2000}, .eligible = 0b11},
                                     {.id = {2}, .gpus = one_gpu, .eligible = 0b11}};
  const Plan plan = schedule(plenty, queue, slots);
  EXPECT_EQ(plan.start, std::vector{JobId{2}});
  EXPECT_TRUE(plan.reading_due.has_value());
}

}  // namespace

}  // namespace sortie::test
