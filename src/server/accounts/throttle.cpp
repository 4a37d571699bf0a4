#include "server/accounts/throttle.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "base/error.hpp"
#include "base/units.hpp"

namespace sortie {

void Throttle::take(const std::string& key, Steady::time_point now) {
  const std::scoped_lock lock{mutex_};
  if (full_at_.size() > 10'000)
    std::erase_if(full_at_, [&](const auto& each) { return each.second <= now; });
  auto& full = full_at_[key];
  const auto next = std::max(full, now) + interval_;
  if (const auto wait = next - now - burst_ * interval_; wait > 0s)
    throw Error{Code::too_many, "there have been too many tries"}.hint(
        "try again in " + to_text(std::chrono::ceil<std::chrono::seconds>(wait)));
  full = next;
}

void Throttle::give_back(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  if (const auto found = full_at_.find(key); found != full_at_.end()) found->second -= interval_;
}

}  // namespace sortie
