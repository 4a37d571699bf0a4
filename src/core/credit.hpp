#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/enums.hpp"
#include "base/units.hpp"
#include "core/device.hpp"
#include "core/ids.hpp"

namespace sortie {

// Prices and funds, in whole seconds and millionths of a credit.

constexpr Credits highest_price{1'000'000 * Credits::scale};
constexpr Credits most_credits{1'000'000'000 * Credits::scale};

// Exactly as it is written. Throws Code::invalid.
Credits parse_credits(std::string_view text);
// "12.5"
std::string to_text(Credits credits);

// Rounded up. `price` is for an hour.
int64_t whole_seconds(Duration time);
Credits cost_of(Credits price, int64_t seconds);

// What is set aside for a job.
struct Funds {
  int64_t free_seconds = 0;
  Credits credits;

  // For how many seconds it pays.
  int64_t reach(Credits price) const;
};

// What has to be added to `held` from `spare` so that it reaches `seconds`, or as near as it can.
// Free time goes first.
Funds top_up(const Funds& held, const Funds& spare, Credits price, int64_t seconds);

BOOST_DEFINE_ENUM_CLASS(TransferKind, grant, reward, charge, refund, hold, release)

// One line of a project's statement.
struct StatementEntry {
  int64_t id = 0;
  TimePoint time;
  TransferKind kind = TransferKind::grant;
  Credits amount;  // below zero if it was paid
  std::optional<JobId> job;
  std::string note;
};
BOOST_DESCRIBE_STRUCT(StatementEntry, (), (id, time, kind, amount, job, note))

// What one user's jobs in one project have used.
struct UsageSum {
  std::string user, project;
  int64_t jobs = 0, seconds = 0, free_seconds = 0;
  double cpu_seconds = 0, gpu_seconds = 0;
  Credits cost;
};
BOOST_DESCRIBE_STRUCT(UsageSum, (),
                      (user, project, jobs, seconds, free_seconds, cpu_seconds, gpu_seconds, cost))

}  // namespace sortie
