#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/fd.hpp"
#include "pools/kubernetes/api.hpp"
#include "pools/kubernetes/workload.hpp"

namespace sortie::kubernetes {

// The Jobs and pods that have a pool's label, from their making until the cluster has confirmed
// that they are gone. Called from any thread, but for follow().
class Tracker {
 public:
  Tracker(Api& api, Rules rules, std::string label)
      : api_(api), rules_(std::move(rules)), label_(std::move(label)) {}
  Tracker(const Tracker&) = delete;
  ~Tracker() { follow({}); }

  // Watches the cluster, and calls that when observe() may differ. An empty one ends it for good.
  void follow(std::function<void()> on_change);
  // Throws unless the cluster has answered once.
  void require_listed();
  std::vector<Observed> observe();
  int64_t count_unplaced();

  void note_job(AttemptId attempt, const json::Value& job);
  void note_equipped(AttemptId attempt);
  // Deletes what it has. After a refusal it does nothing for a while, and then reports a change.
  void release(AttemptId attempt);

 private:
  void remove(const Workload& workload);
  void take_job(const json::Value& job, bool gone);
  void take_pod(const json::Value& object, bool gone);
  void take_event(const json::Value& event, bool gone);
  void ask_for_job(AttemptId attempt, const std::string& name);
  void jobs_listed(const std::set<std::string>& names);
  void pods_listed(const std::set<std::string>& names);
  void pass_news(const std::function<void()>& on_change, const std::stop_token& stop);

  Api& api_;
  Rules rules_;
  std::string label_;
  std::mutex mutex_;
  std::map<AttemptId, Workload> workloads_;
  bool adopted_ = false;  // what an earlier server left
  std::optional<Steady::time_point> due_;
  Steady::time_point no_deletes_until_;
  Bell news_, new_due_;
  std::jthread thread_;
  std::vector<std::unique_ptr<Mirror>> mirrors_;
};

}  // namespace sortie::kubernetes
