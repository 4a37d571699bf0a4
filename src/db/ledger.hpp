#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/credit.hpp"
#include "db/database.hpp"

namespace sortie::db {

// The ledger. Each transfer takes from one account what it gives to another, so all balances add up
// to zero.

struct Account {
  std::string key;

  static Account of(ProjectId project) { return {fmt::format("project:{}", project.count)}; }
  static Account hold_of(JobId job) { return {fmt::format("hold:{}", job.count)}; }
  // The platform's own, which alone go below zero.
  static Account platform(TransferKind kind) {
    return {kind == TransferKind::grant    ? "grants"
            : kind == TransferKind::reward ? "rewards"
                                           : "revenue"};
  }
};

struct Transfer {
  TransferKind kind;
  Account from, to;
  Credits amount;
  std::optional<std::string> key;  // a second one with the same does nothing
  std::optional<JobId> job;
  std::string note;
};

// False if its key is known. One of nothing is recorded only for the sake of its key.
bool post(Transaction& transaction, const Transfer& transfer);
Credits balance_of(Session& session, const Account& account);
bool was_granted(Session& session, ProjectId project);
// The newest first, without holds.
std::vector<StatementEntry> statement_of(Session& session, ProjectId project, int64_t before,
                                         int64_t limit);
// The rewards since then, with their number for one event.
std::pair<Credits, int64_t> rewards_since(Session& session, ProjectId project, TimePoint time,
                                          const std::string& event);
// Throws Code::damaged unless every balance is the sum of its transfers, and only the platform's
// are below zero.
void check_ledger(Session& session);

struct Hold {
  JobId job;
  UserId user;
  ProjectId payer;
  Credits price;
  Funds funds;  // of which the credits are the balance of its account
};

void save_hold(Transaction& transaction, const Hold& hold);
void delete_hold(Transaction& transaction, JobId job);
std::optional<Hold> find_hold(Session& session, JobId job);
Credits held_from(Session& session, ProjectId payer);

// What one attempt used. It outlives its job.
struct UsageRow {
  JobId job;
  int64_t attempt = 0;
  Owner owner;
  TimePoint ended_at;
  int64_t seconds = 0, free_seconds = 0;
  Cpus cpus;
  Gpus gpus;
  int64_t weight = 0;  // for fair share, in thousandths of a second of the whole pool
  Credits cost;
};

void insert_usage(Transaction& transaction, const UsageRow& row);
// Those used since then, and those that are set aside for jobs.
int64_t free_seconds_taken(Session& session, UserId user, TimePoint since);
void for_each_weight(Session& session, TimePoint since,
                     const std::function<void(UserId, TimePoint, int64_t)>& visit);
// Of attempts that ended in that time. With a `reader`, only theirs and those in projects that they
// own.
std::vector<UsageSum> sum_usage(Session& session, TimePoint from, TimePoint to,
                                std::optional<UserId> reader);

}  // namespace sortie::db
