#include "pools/local/device_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "devices/discovery.hpp"

namespace sortie {
namespace {

// A device keeps its id while the server runs, also when one before it drops out of the count.
void merge(std::vector<Survey::Entry>& entries, Readings found, const std::string& why_gone) {
  std::vector<DeviceReading*> known;
  known.reserve(entries.size());
  for (Survey::Entry& entry : entries) known.push_back(&entry.device);
  // One that has never answered has only its index to be known by, and so takes what the others
  // leave.
  std::ranges::stable_partition(known, [](const Device* device) { return !device->model.empty(); });
  for (DeviceReading* each : known) {
    DeviceReading& old = *each;
    const auto same = std::ranges::find_if(found, [&](const Device& device) {
      if (old.model.empty() || device.model.empty()) return device.index == old.index;
      if (!old.uuid.empty() && !device.uuid.empty()) return device.uuid == old.uuid;
      return !old.nodes.empty() && !device.nodes.empty() ? device.nodes[0] == old.nodes[0]
                                                         : device.index == old.index;
    });
    if (same == found.end() || (same->fault && same->model.empty())) {
      old = {Device{old}, {}, same != found.end() ? same->fault : why_gone};
    } else {
      same->id = old.id;
      old = *same;
    }
    if (same != found.end()) found.erase(same);
  }
  for (DeviceReading& device : found) {
    const auto taken = [&](const Survey::Entry& entry) { return entry.device.id == device.id; };
    for (int number = device.index + 1; std::ranges::any_of(entries, taken); ++number)
      device.id = fmt::format("{}:{}", device.vendor, number);
    entries.push_back({std::move(device)});
  }
}

}  // namespace

DeviceWatch::DeviceWatch(const std::optional<std::vector<Device>>& declared, Duration patience)
    : patience_(patience) {
  for (const Device& device : declared.value_or(std::vector<Device>{}))
    declared_.push_back({{device}});
  for (const Vendor* vendor : all_vendors()) {
    if (!is_installed(*vendor)) continue;
    installed_.push_back(vendor->name);
    if (!declared) sources_.push_back({.vendor = vendor, .due = Steady::now()});
  }
  for (Source& source : sources_)
    threads_.emplace_back([this, &source](const std::stop_token& stop) { watch(source, stop); });
}

Survey DeviceWatch::survey() const {
  Survey survey{declared_, installed_};
  for (const Survey::Entry& entry : declared_) {
    if (std::ranges::count(survey.vendors, entry.device.vendor) == 0)
      survey.vendors.push_back(entry.device.vendor);
  }
  const std::scoped_lock lock{mutex_};
  for (const Source& source : sources_) {
    const std::string& name = source.vendor->name;
    survey.entries.insert(survey.entries.end(), source.entries.begin(), source.entries.end());

    if (!source.ended) survey.pending.push_back(name);
    if (source.problem) survey.problems.push_back({name, *source.problem});
  }
  survey.entries.resize(std::min(survey.entries.size(), most_devices));
  return survey;
}

void DeviceWatch::ask(Duration age) {
  const std::scoped_lock lock{mutex_};
  // Whoever waits for a slow vendor asks again after each answer of a quick one.
  const bool waiting = std::ranges::any_of(sources_, &Source::reading);
  for (Source& source : sources_) {
    // Whoever needs a later reading than the one under way asks again when it ends.
    if (source.reading || !source.ended) continue;
    const Duration least = source.problem || waiting ? 1s : 0s;
    source.due = std::min(source.due.value_or(Steady::time_point::max()),
                          *source.ended + std::max(age, least));
  }
  asked_.notify_all();
}

void DeviceWatch::notify(std::function<void()> on_change) {
  const std::scoped_lock lock{mutex_};
  on_change_ = std::move(on_change);
}

void DeviceWatch::watch(Source& source, const std::stop_token& stop) {
  for (std::unique_lock lock{mutex_};
       asked_.wait(lock, stop, [&] { return source.due.has_value(); }) && !stop.stop_requested();) {
    const auto due = source.due.value();
    if (asked_.wait_until(lock, stop, due, [&] { return source.due != due; }) ||
        stop.stop_requested())
      continue;
    source.due.reset();
    source.reading = true;
    lock.unlock();
    const auto began = Steady::now();
    Readings found;
    std::optional<std::string> problem;
    try {
      found = read_devices(*source.vendor, patience_, stop);
    } catch (const std::exception& failure) {
      problem = failure.what();
    }
    lock.lock();
    merge(source.entries, std::move(found),
          problem ? "cannot be checked, since " + *problem : "is no longer listed by its driver");
    source.problem = std::move(problem);
    source.ended = Steady::now();
    source.reading = false;
    for (Survey::Entry& entry : source.entries)
      std::tie(entry.began, entry.ended) = std::pair{began, *source.ended};
    if (on_change_) on_change_();
  }
}

}  // namespace sortie
