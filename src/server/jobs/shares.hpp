#pragma once

#include <optional>
#include <unordered_map>
#include <utility>

#include "core/account.hpp"
#include "core/schedule.hpp"

namespace sortie {

// What each user has used lately, and what each user and project may hold at once.
class Shares {
 public:
  struct Quotas {
    std::unordered_map<int64_t, Quota> users, projects;  // in force, by id
    Quota usual_user, usual_project;                     // for those that came later
  };

  // Without a half-life nobody's use counts.
  explicit Shares(std::optional<Duration> half_life) : half_life_(half_life) {}

  bool is_fair() const { return half_life_.has_value(); }
  void set_quotas(Quotas quotas) { quotas_ = std::move(quotas); }
  void forget_use() { use_.clear(); }
  void add_use(UserId user, double seconds, TimePoint time);

  // Enters the owner of a job, unless they are there.
  void enter(Circumstances& around, Owner owner) const;
  // And counts one that runs, with its part of a pool.
  void count(Circumstances& around, Owner owner, Gpus gpus, double share, TimePoint since) const;

 private:
  struct Use {
    double seconds = 0;
    TimePoint at;
  };

  double decayed(const Use& use, TimePoint time) const;

  std::optional<Duration> half_life_;
  Quotas quotas_;
  std::unordered_map<int64_t, Use> use_;
};

}  // namespace sortie
