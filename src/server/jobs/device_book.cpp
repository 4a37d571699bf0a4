#include "server/jobs/device_book.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace sortie {
namespace {

constexpr auto good_for = 5s;

}  // namespace

DeviceBook::News DeviceBook::update(Survey survey) {
  using Entry = Survey::Entry;
  const auto identity = [](const Entry& entry) {
    const Device& device = entry.device;
    return std::tie(device.id, device.model, device.driver, device.cuda, device.capability);
  };
  News news = std::ranges::equal(survey.entries, survey_.entries, {}, &Entry::ended, &Entry::ended)
                  ? News::none
                  : News::readings;
  if (!std::ranges::equal(survey.entries, survey_.entries, {}, identity, identity))
    news = News::inventory;
  if (news == News::none) return news;
  survey_ = std::move(survey);
  devices_ = survey_.devices();
  return news;
}

void DeviceBook::hold(std::span<const Device> devices, Gpus share) {
  for (const Device& device : devices) held_.emplace_back(device, share);
}

void DeviceBook::release(std::span<const Device> devices, Gpus share, Steady::time_point now) {
  for (const Device& device : devices) {
    const auto held = std::ranges::find_if(held_, [&](const auto& each) {
      return each.second == share && is_same_device(each.first, device);
    });
    if (held != held_.end()) held_.erase(held);
    for (const Device& known : devices_) {
      if (is_same_device(known, device)) released_[known.id] = now;
    }
  }
}

std::vector<Slot> DeviceBook::slots(Steady::time_point now) const {
  using Condition = Slot::Condition;
  std::vector<Slot> slots;
  for (const auto& [device, began, ended] : survey_.entries) {
    const auto released = released_.find(device.id);
    Slot& slot = slots.emplace_back(Slot{device});
    for (const auto& [held, share] : held_) {
      if (is_same_device(held, device)) slot.used += share;
    }
    const auto outsider = outside_use(device);
    if (device.fault) {
      slot.condition = Condition::faulty;
      slot.trouble = *device.fault;
    } else if (device.declared || slot.used.count > 0) {
      continue;
    } else if (outsider && (released == released_.end() || released->second < began)) {
      slot.condition = Condition::busy;
      slot.trouble = "is used by " + *outsider;
    } else if (now - ended > good_for ||
               (released != released_.end() && released->second >= began)) {
      slot.condition = Condition::unread;
    }
  }
  return slots;
}

}  // namespace sortie
