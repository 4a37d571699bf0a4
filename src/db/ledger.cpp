#include "db/ledger.hpp"

#include <fmt/format.h>

#include "db/session.hpp"

namespace sortie::db {

bool post(Transaction& transaction, const Transfer& transfer) {
  if (transfer.key &&
      query_integer(transaction, "SELECT 1 FROM transfers WHERE key = ?", transfer.key))
    return false;
  if (transfer.amount.count == 0 && !transfer.key) return true;
  execute(transaction,
          "INSERT INTO transfers (key, time, kind, source, target, amount, job, note) VALUES (?, "
          "?, ?, ?, ?, ?, ?, ?)",
          transfer.key, now(), std::string{name_of(transfer.kind)}, transfer.from.key,
          transfer.to.key, transfer.amount, transfer.job, transfer.note);
  for (const auto& [account, change] : {std::pair{&transfer.from, Credits{} - transfer.amount},
                                        std::pair{&transfer.to, transfer.amount}}) {
    execute(transaction, "INSERT OR REPLACE INTO balances VALUES (?, ?)", account->key,
            balance_of(transaction, *account) + change);
    execute(transaction, "DELETE FROM balances WHERE account = ? AND amount = 0", account->key);
  }
  return true;
}

Credits balance_of(Session& session, const Account& account) {
  return {query_integer(session, "SELECT amount FROM balances WHERE account = ?", account.key)
              .value_or(0)};
}

bool was_granted(Session& session, ProjectId project) {
  return query_integer(session, "SELECT 1 FROM transfers WHERE target = ? AND kind = 'grant'",
                       Account::of(project).key)
      .has_value();
}

std::vector<StatementEntry> statement_of(Session& session, ProjectId project, int64_t before,
                                         int64_t limit) {
  std::vector<StatementEntry> entries;
  Query query{session, R"sql(
SELECT id, time, kind, iif(target = ?1, amount, -amount), job, note FROM transfers
WHERE (source = ?1 OR target = ?1) AND kind NOT IN ('hold', 'release') AND id < ?2
  AND (amount > 0 OR kind = 'charge')
ORDER BY id DESC LIMIT ?3)sql",
              Account::of(project).key, before, limit};
  while (query.step()) {
    entries.push_back({query.integer(0),
                       query.time(1),
                       enum_named<TransferKind>(query.text(2)).value(),
                       {query.integer(3)},
                       query.is_null(4) ? std::nullopt : std::optional{JobId{query.integer(4)}},
                       query.text(5)});
  }
  return entries;
}

std::pair<Credits, int64_t> rewards_since(Session& session, ProjectId project, TimePoint time,
                                          const std::string& event) {
  Query query{session,
              "SELECT coalesce(sum(amount), 0), count(*) FILTER (WHERE note = ? AND amount > 0) "
              "FROM transfers "
              "WHERE target = ? AND kind = 'reward' AND time >= ?",
              event, Account::of(project).key, time};
  query.step();
  return {{query.integer(0)}, query.integer(1)};
}

void check_ledger(Session& session) {
  Query query{session, R"sql(
SELECT account FROM (
  SELECT target AS account, amount FROM transfers
  UNION ALL SELECT source, -amount FROM transfers
  UNION ALL SELECT account, -amount FROM balances)
GROUP BY account HAVING sum(amount) != 0
UNION ALL SELECT account FROM balances WHERE amount < 0 AND instr(account, ':'))sql"};
  if (query.step())
    throw session.damaged(
        fmt::format("the ledger's account {} does not balance", quote(query.text(0))));
}

void save_hold(Transaction& transaction, const Hold& hold) {
  execute(transaction, "INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?, ?)", hold.job, hold.user,
          hold.payer, hold.price, hold.funds.free_seconds);
}

void delete_hold(Transaction& transaction, JobId job) {
  execute(transaction, "DELETE FROM holds WHERE job = ?", job);
}

std::optional<Hold> find_hold(Session& session, JobId job) {
  Query query{session, "SELECT user, payer, price, free_seconds FROM holds WHERE job = ?", job};
  if (!query.step()) return std::nullopt;
  return Hold{job,
              {query.integer(0)},
              {query.integer(1)},
              {query.integer(2)},
              {query.integer(3), balance_of(session, Account::hold_of(job))}};
}

Credits held_from(Session& session, ProjectId payer) {
  return {
      query_integer(
          session,
          "SELECT sum(amount) FROM holds JOIN balances ON account = 'hold:' || job WHERE payer = ?",
          payer)
          .value_or(0)};
}

void insert_usage(Transaction& transaction, const UsageRow& row) {
  execute(transaction, "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row.job,
          row.attempt, row.owner.user, row.owner.project, row.ended_at, row.seconds,
          row.free_seconds, row.cpus, row.gpus, row.weight, row.cost);
}

int64_t free_seconds_taken(Session& session, UserId user, TimePoint since) {
  return query_integer(
             session,
             "SELECT (SELECT total(free_seconds) FROM usage WHERE user = ?1 AND ended_at >= ?2 AND "
             "free_seconds > 0) + "
             "(SELECT total(free_seconds) FROM holds WHERE user = ?1 AND free_seconds > 0)",
             user, since)
      .value_or(0);
}

void for_each_weight(Session& session, TimePoint since,
                     const std::function<void(UserId, TimePoint, int64_t)>& visit) {
  Query query{session,
              "SELECT user, max(ended_at), sum(weight) FROM usage WHERE ended_at >= ? GROUP BY "
              "ended_at / 3600000000, user ORDER BY 2",
              since};
  while (query.step()) visit({query.integer(0)}, query.time(1), query.integer(2));
}

std::vector<UsageSum> sum_usage(Session& session, TimePoint from, TimePoint to,
                                std::optional<UserId> reader) {
  std::vector<UsageSum> sums;
  Query query{session, R"sql(
SELECT users.name, projects.name, count(DISTINCT job), sum(seconds), sum(free_seconds),
  sum(cpus * seconds), sum(gpus * seconds), sum(cost)
FROM usage JOIN users ON users.id = user JOIN projects ON projects.id = usage.project
WHERE ended_at >= ?1 AND ended_at < ?2 AND (?3 IS NULL OR user = ?3
  OR usage.project IN (SELECT project FROM members WHERE user = ?3 AND role = 2))
GROUP BY 1, 2 ORDER BY 1, 2)sql",
              from, to, reader};
  const auto whole = [&](int column) { return static_cast<double>(query.integer(column)) / 1000; };
  while (query.step())
    sums.push_back({query.text(0),
                    query.text(1),
                    query.integer(2),
                    query.integer(3),
                    query.integer(4),
                    whole(5),
                    whole(6),
                    {query.integer(7)}});
  return sums;
}

}  // namespace sortie::db
