#include "pools/kubernetes/tracker.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/pause.hpp"
#include "pools/kubernetes/manifests.hpp"

namespace sortie::kubernetes {
namespace {

using json::text_at;

constexpr Duration rest_after_refusal = 3s;

std::optional<AttemptId> attempt_in(std::string_view text) {
  return AttemptId::valid(text) ? std::optional{AttemptId::parse(text)} : std::nullopt;
}

std::optional<AttemptId> attempt_of(const json::Value& object) {
  return attempt_in(text_at(object, {"metadata", "labels", attempt_label}));
}

}  // namespace

void Tracker::follow(std::function<void()> on_change) {
  // They stay, since other threads may still ask them.
  for (auto& mirror : mirrors_) mirror->stop();
  thread_.request_stop();
  news_.ring();
  thread_ = {};
  if (!on_change) return;
  thread_ = std::jthread{[this, on_change = std::move(on_change)](const std::stop_token& stop) {
    pass_news(on_change, stop);
  }};
  const Query ours{{"labelSelector", fmt::format("{}={}", pool_label, label_)}};
  const auto add = [&](Kind kind, const Query& query, Mirror::Listener listener) {
    mirrors_.push_back(std::make_unique<Mirror>(api_, kind, query, rules_.settings.watch_timeout,
                                                std::move(listener)));
  };
  add(jobs, ours,
      {std::bind_front(&Tracker::jobs_listed, this), std::bind_front(&Tracker::take_job, this)});
  add(pods, ours,
      {std::bind_front(&Tracker::pods_listed, this), std::bind_front(&Tracker::take_pod, this)});
  add(events, {{"fieldSelector", "reason=FailedCreate,involvedObject.kind=Job"}},
      {[](const std::set<std::string>&) {}, std::bind_front(&Tracker::take_event, this)});
}

// Events only add to a reason, and may be forbidden.
void Tracker::require_listed() {
  for (size_t i = 0; i < std::min<size_t>(2, mirrors_.size()); ++i) mirrors_[i]->require_listed();
}

std::vector<Observed> Tracker::observe() {
  require_listed();
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(adopted_, true)) {
    for (auto& [attempt, workload] : workloads_) workload.adopt();
  }
  const auto time = Steady::now();
  auto due = time < no_deletes_until_ ? std::optional{no_deletes_until_} : std::nullopt;
  std::vector<Observed> all;
  for (const auto& [attempt, workload] : workloads_) {
    // The watch of pods may be ahead of that of Jobs.
    if (workload.exists || workload.deleted)
      all.push_back(workload.judge(attempt, rules_, time, due));
  }
  if (std::exchange(due_, due) != due) new_due_.ring();
  return all;
}

int64_t Tracker::count_unplaced() {
  const std::scoped_lock lock{mutex_};
  return std::ranges::count_if(workloads_, [](const auto& each) {
    return each.second.exists && !each.second.released &&
           std::ranges::none_of(each.second.pods,
                                [](const auto& pod) { return pod.second.scheduled; });
  });
}

void Tracker::note_job(AttemptId attempt, const json::Value& job) {
  const std::scoped_lock lock{mutex_};
  // Unless the watch has been quicker.
  if (Workload& workload = workloads_[attempt]; !workload.exists && !workload.deleted)
    workload.take_job(job, false);
}

void Tracker::note_equipped(AttemptId attempt) {
  const std::scoped_lock lock{mutex_};
  if (const auto found = workloads_.find(attempt); found != workloads_.end())
    found->second.equipped = true;
  news_.ring();
}

void Tracker::release(AttemptId attempt) {
  std::unique_lock lock{mutex_};
  const auto found = workloads_.find(attempt);
  if (found == workloads_.end()) return;
  if (found->second.is_gone()) return void(workloads_.erase(found));
  if (Steady::now() < no_deletes_until_) return;
  const Workload workload = found->second;
  found->second.released |= !workload.deleted;
  lock.unlock();
  try {
    remove(workload);
  } catch (const Error&) {
    lock.lock();
    workloads_[attempt].released = false;
    due_ = no_deletes_until_ = Steady::now() + rest_after_refusal;
    new_due_.ring();
    throw;
  }
}

void Tracker::remove(const Workload& workload) {
  if (workload.exists && !workload.deleted && !workload.released) api_.remove(jobs, workload.name);
  // No kubelet will ever confirm those of a lost node, and nothing owns those of a Job that was
  // deleted without them.
  for (const auto& [name, pod] : workload.pods) {
    if (pod.gone) continue;
    if (pod.unreachable) {
      api_.remove(pods, name, {{"gracePeriodSeconds", "0"}});
    } else if (!workload.exists && !workload.released && !pod.deleting) {
      api_.remove(pods, name);
    }
  }
}

void Tracker::take_job(const json::Value& job, bool gone) {
  const auto attempt = attempt_of(job);
  const std::scoped_lock lock{mutex_};
  if (!attempt || (gone && !workloads_.contains(*attempt))) return;
  workloads_[*attempt].take_job(job, gone);
  news_.ring();
}

void Tracker::take_pod(const json::Value& object, bool gone) {
  const auto attempt = attempt_of(object);
  std::unique_lock lock{mutex_};
  if (!attempt) return;
  // It may go because its Job was deleted or suspended, of which the other watch has yet to tell.
  if (const auto found = workloads_.find(*attempt);
      found != workloads_.end() && found->second.is_undisturbed() &&
      (gone || !text_at(object, {"metadata", "deletionTimestamp"}).empty())) {
    const std::string name = found->second.name;
    lock.unlock();
    ask_for_job(*attempt, name);
    lock.lock();
  }
  if (gone && !workloads_.contains(*attempt)) return;
  Workload& workload = workloads_[*attempt];
  workload.take_pod(object, gone, Steady::now());
  if (!workload.deleted && workload.is_gone()) workloads_.erase(*attempt);
  news_.ring();
}

void Tracker::take_event(const json::Value& event, bool gone) {
  const std::string name = text_at(event, {"involvedObject", "name"});
  const auto attempt = attempt_in(name.substr(name.rfind('-') + 1));
  const std::scoped_lock lock{mutex_};
  if (gone || !attempt || !workloads_.contains(*attempt)) return;
  workloads_[*attempt].complaint = printable(text_at(event, {"message"}));
  news_.ring();
}

void Tracker::ask_for_job(AttemptId attempt, const std::string& name) {
  const json::Value job = api_.find(jobs, name);
  const std::scoped_lock lock{mutex_};
  const auto found = workloads_.find(attempt);
  if (found == workloads_.end() || !found->second.exists) return;
  job.is_null() ? found->second.note_deleted() : found->second.take_job(job, false);
}

// One that a listing lacks may have been made while that was under way.
void Tracker::jobs_listed(const std::set<std::string>& names) {
  std::unique_lock lock{mutex_};
  std::map<AttemptId, std::string> missing;
  for (const auto& [attempt, workload] : workloads_) {
    if (workload.exists && !names.contains(workload.name)) missing[attempt] = workload.name;
  }
  lock.unlock();
  for (const auto& [attempt, name] : missing) ask_for_job(attempt, name);
  news_.ring();
}

void Tracker::pods_listed(const std::set<std::string>& names) {
  const auto is_missing = [&](const auto& each) {
    return !each.second.gone && !names.contains(each.first);
  };
  std::unique_lock lock{mutex_};
  std::map<AttemptId, std::string> surprised;
  for (const auto& [attempt, workload] : workloads_) {
    if (workload.is_undisturbed() && std::ranges::any_of(workload.pods, is_missing))
      surprised[attempt] = workload.name;
  }
  lock.unlock();
  for (const auto& [attempt, name] : surprised) ask_for_job(attempt, name);
  lock.lock();
  for (auto& [attempt, workload] : workloads_) {
    for (auto& each : workload.pods) {
      if (is_missing(each)) each.second.note_gone();
    }
  }
  news_.ring();
}

// A burst of changes is told as one.
void Tracker::pass_news(const std::function<void()>& on_change, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock{mutex_};
    const auto due = due_;
    const Duration rest = 10ms + 500us * workloads_.size();
    lock.unlock();
    std::array<pollfd, 2> watched{{{news_.fd(), POLLIN, 0}, {new_due_.fd(), POLLIN, 0}}};
    const bool timed_out = poll(watched.data(), watched.size(), poll_timeout(due)) == 0;
    new_due_.clear();
    if (!timed_out && watched[0].revents == 0) continue;
    news_.clear();
    lock.lock();
    if (timed_out && due_ == due) due_.reset();
    lock.unlock();
    on_change();
    pause_for(rest, stop);
  }
}

}  // namespace sortie::kubernetes
