#include "server/credits/routes.hpp"

#include <fmt/format.h>

#include <chrono>

#include "base/csv.hpp"
#include "base/numbers.hpp"
#include "db/projects.hpp"
#include "server/accounts/gate.hpp"
#include "server/accounts/routes.hpp"
#include "server/credits/billing.hpp"

namespace sortie {
namespace {

constexpr std::string_view csv_type = "text/csv; charset=utf-8";

api::Balance balance_for(db::Session& session, const TeamSettings& team, UserId user,
                         ProjectId payer) {
  const Funds spare = spare_funds(session, team, user, payer);
  const Credits held = db::held_from(session, payer);
  return {db::get_project(session, payer).name, spare.credits + held, held, spare.credits,
          std::chrono::seconds{spare.free_seconds}};
}

// An administrator who names a project means that one's own account.
ProjectId account_for(db::Session& session, const Caller& caller) {
  return caller.admin && db::get_project(session, caller.owner.project).personal
             ? caller.owner.project
             : payer_for(session, caller.owner);
}

http::Reply balance(const JobContext& jobs, const Call& call) {
  return json_reply(jobs.database.read([&](db::Session& session) {
    const Project payer = db::get_project(session, account_for(session, call.caller));
    return balance_for(session, jobs.team,
                       payer.personal && call.caller.admin ? payer.creator : call.caller.owner.user,
                       payer.id);
  }));
}

http::Reply statement(const JobContext& jobs, const Call& call) {
  const int64_t limit = call.integer("limit", 1, 1000).value_or(100),
                before = call.integer("cursor", 1, INT64_MAX).value_or(INT64_MAX);
  api::StatementPage page{jobs.database.read([&](db::Session& session) {
    return db::statement_of(session, account_for(session, call.caller), before, limit + 1);
  })};
  if (std::ssize(page.entries) > limit) {
    page.entries.pop_back();
    page.next = std::to_string(page.entries.back().id);
  }
  return json_reply(page);
}

http::Reply grant(const JobContext& jobs, const Call& call) {
  require_team(jobs);
  const auto request = call.json<api::Grant>();
  const std::string_view key = call.head.field("idempotency-key");
  if (request.amount.count == 0 || request.amount > most_credits ||
      request.amount < Credits{} - most_credits || request.note.size() > 500 || key.size() > 200)
    throw Error{Code::invalid,
                "a grant is of more or less than nothing, up to a billion credits, with a note of "
                "up to 500 bytes"};
  call.note = "amount=" + to_text(request.amount);
  api::Balance after;
  jobs.lifecycle.step([&](Lifecycle::Step& step) {
    db::Transaction& change = step.transaction();
    const Project project = visible_project(change, call.caller, call.parameters.at("project"));
    db::Transfer transfer{TransferKind::grant,
                          db::Account::platform(TransferKind::grant),
                          db::Account::of(project.id),
                          request.amount,
                          std::nullopt,
                          std::nullopt,
                          request.note};
    if (!key.empty())
      transfer.key = fmt::format("grant {} {} {}", project.id.count, request.amount.count, key);
    if (request.amount.count < 0) {
      std::swap(transfer.from, transfer.to);
      transfer.amount = Credits{} - request.amount;
    }
    const Credits before = db::balance_of(change, db::Account::of(project.id));
    db::post(change, transfer);
    after = balance_for(change, jobs.team, project.creator, project.id);
    if (after.available.count < 0)
      throw Error{Code::conflict, fmt::format("{} has only {} credits that are not held",
                                              project.name, to_text(before))};
    if (after.balance > most_credits)
      throw Error{Code::conflict, "an account holds at most a billion credits"};
  });
  return json_reply(after);
}

http::Reply usage(const JobContext& jobs, const Call& call) {
  const auto time = [&](const char* name, TimePoint otherwise) {
    return call.text(name) ? parse_rfc3339(call.parameters.at(name)) : otherwise;
  };
  const TimePoint from = time("from", {}), to = time("to", TimePoint::max());
  const std::string format = call.text("format").value_or("json");
  if (format != "json" && format != "csv")
    throw Error{Code::invalid, fmt::format("{} is not a format", quote(format))}.hint(
        "give json or csv");
  const api::UsageReport report{jobs.database.read([&](db::Session& session) {
    return db::sum_usage(session, from, to,
                         call.caller.admin ? std::nullopt : std::optional{call.caller.owner.user});
  })};
  if (format == "json") return json_reply(report);
  std::string text = csv_line({"user", "project", "jobs", "seconds", "free_seconds", "cpu_seconds",
                               "gpu_seconds", "credits"});
  for (const UsageSum& sum : report.usage)
    text += csv_line({sum.user, sum.project, std::to_string(sum.jobs), std::to_string(sum.seconds),
                      std::to_string(sum.free_seconds), exact_text(sum.cpu_seconds),
                      exact_text(sum.gpu_seconds), to_text(sum.cost)});
  return text_reply(std::move(text), csv_type);
}

}  // namespace

void add_credit_routes(Routes& routes, const JobContext& jobs) {
  const auto add = route_adder(routes, jobs);
  add(balance, {.method = "GET",
                .path = "/credits",
                .name = "getCredits",
                .summary = "The credits that pay for the caller's jobs in a project",
                .gives = {json_of<api::Balance>()}});
  add(statement, {.method = "GET",
                  .path = "/credits/statement",
                  .name = "getStatement",
                  .summary = "Their grants, rewards, charges and refunds, the newest first",
                  .parameters = {limit_parameter, cursor_parameter},
                  .gives = {json_of<api::StatementPage>()}});
  add(usage,
      {.method = "GET",
       .path = "/credits/usage",
       .name = "exportUsage",
       .summary = "Time and cost by user and project: the caller's own, and that in projects which "
                  "they own",
       .parameters = {{"from", "string", "Attempts that ended from this time on, as in RFC 3339"},
                      {"to", "string", "And before this"},
                      {"format", "string", "json (the default) or csv"}},
       .gives = {json_of<api::UsageReport>(), {csv_type}}});
  add(grant, {.method = "POST",
              .path = "/projects/{project}/grants",
              .name = "grantCredits",
              .summary = "Give credits to a project, or to the user of that name",
              .parameters = {{"Idempotency-Key", "string",
                              "A second request with the same key and amount gives nothing more",
                              "header"}},
              .takes = json_of<api::Grant>(),
              .gives = {json_of<api::Balance>()}});
}

}  // namespace sortie
