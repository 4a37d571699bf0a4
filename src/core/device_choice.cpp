#include "core/device_choice.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace sortie {
namespace {

std::optional<DeviceSet> choose_share(std::span<const Slot> slots, const DeviceSet& among,
                                      Gpus share) {
  std::optional<size_t> best;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (among[i] && slots[i].used + share <= one_gpu &&
        (!best || slots[i].used > slots[*best].used))
      best = i;
  }
  return best ? std::optional{DeviceSet{}.set(*best)} : std::nullopt;
}

// The first `depth` of these are the same within a group.
using Kinship =
    std::tuple<std::string_view, std::string_view, std::optional<int>, std::optional<int>>;
Kinship kinship(const Device& device, int depth) {
  return {device.vendor, depth > 1 ? std::string_view{device.model} : "",
          depth > 2 ? device.ring : std::nullopt, depth > 3 ? device.numa : std::nullopt};
}

std::map<Kinship, std::vector<size_t>> groups_of(std::span<const Slot> slots,
                                                 std::span<const size_t> places, int depth) {
  std::map<Kinship, std::vector<size_t>> groups;
  for (const size_t i : places) groups[kinship(slots[i].device, depth)].push_back(i);
  return groups;
}

// From the smallest part of the group that is enough; failing that, from its largest parts first.
void take(std::span<const Slot> slots, std::span<const size_t> group, size_t wanted, int depth,
          DeviceSet& chosen) {
  if (depth > 4) {
    for (const size_t i : group.first(wanted)) chosen.set(i);
    return;
  }
  std::vector<std::vector<size_t>> parts;
  for (auto& [key, part] : groups_of(slots, group, depth)) parts.push_back(std::move(part));
  std::ranges::sort(parts, {}, [](const std::vector<size_t>& part) {
    return std::pair{part.size(), part.front()};
  });
  while (wanted > 0) {
    auto part =
        std::ranges::find_if(parts, [&](const auto& each) { return each.size() >= wanted; });
    if (part == parts.end()) part = std::ranges::max_element(parts, {}, &std::vector<size_t>::size);
    const size_t some = std::min(wanted, part->size());
    take(slots, *part, some, depth + 1, chosen);
    wanted -= some;
    parts.erase(part);
  }
}

}  // namespace

std::optional<DeviceSet> choose_devices(std::span<const Slot> slots, const DeviceSet& among,
                                        Gpus count) {
  if (among.none()) return std::nullopt;
  if (count < one_gpu) return choose_share(slots, among, count);
  const auto wanted = static_cast<size_t>(count.count / Gpus::scale);
  std::vector<size_t> free;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (among[i] && slots[i].used.count == 0) free.push_back(i);
  }
  for (int depth = 4; depth > 0 && free.size() >= wanted; --depth) {
    const auto groups = groups_of(slots, free, depth);
    const std::vector<size_t>* best = nullptr;
    for (const auto& [key, group] : groups) {
      if (group.size() >= wanted && (best == nullptr || std::pair{group.size(), group[0]} <
                                                            std::pair{best->size(), best->front()}))
        best = &group;
    }
    if (best == nullptr) continue;
    DeviceSet chosen;
    take(slots, *best, wanted, depth + 1, chosen);
    return chosen;
  }
  return std::nullopt;
}

}  // namespace sortie
