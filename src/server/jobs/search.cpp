#include "server/jobs/search.hpp"

#include <algorithm>

#include "db/job_values.hpp"
#include "server/accounts/gate.hpp"

namespace sortie {
namespace {

// A job without the key fails every condition on it.
void keep_accepted(db::Session& session, const Condition& condition, std::vector<JobId>& ids) {
  const db::JobValues values = db::values_of(session, condition.key);
  std::erase_if(ids, [&](JobId id) {
    const auto [first, last] = values.equal_range(id);
    const auto accepted = [&](const auto& value) { return condition.accepts(value.second); };
    return first == last ||
           !(condition.test == Condition::Test::unequal ? std::all_of(first, last, accepted)
                                                        : std::any_of(first, last, accepted));
  });
}

// A job with the value by which it is sorted. That of a page's last job is its cursor, which holds
// while other jobs come, go and change.
struct Ranked {
  JobId id;
  std::optional<std::string> value;

  std::string cursor() const {
    return std::to_string(id.count) + (value ? "." + to_hex(*value) : "");
  }
  static Ranked from(std::string_view cursor) {
    const size_t dot = cursor.find('.');
    const auto id = to_integer(cursor.substr(0, dot));
    const auto value =
        dot != std::string_view::npos ? from_hex(cursor.substr(dot + 1)) : std::nullopt;
    if (id >= 1 && (value || dot == std::string_view::npos)) return {{*id}, value};
    throw Error{Code::invalid, "the parameter 'cursor' is not one that a page gave"};
  }
};

// Those after the cursor, in order. The newest goes first among equals.
std::vector<Ranked> rank(db::Session& session, const std::vector<JobId>& ids,
                         const std::optional<JobOrder>& order,
                         const std::optional<Ranked>& cursor) {
  const db::JobValues values = order ? db::values_of(session, order->key) : db::JobValues{};
  const auto goes_before = [by = order.value_or(JobOrder{})](const Ranked& a, const Ranked& b) {
    return by.before(a.value, b.value) || (!by.before(b.value, a.value) && a.id > b.id);
  };
  std::vector<Ranked> ranked;
  for (const JobId id : ids) {
    const auto [value, end] = values.equal_range(id);
    Ranked job{id, value != end ? std::optional{value->second} : std::nullopt};
    if (!cursor || goes_before(*cursor, job)) ranked.push_back(std::move(job));
  }
  if (order) std::ranges::sort(ranked, goes_before);
  return ranked;
}

}  // namespace

std::vector<Parameter> search_parameters() {
  return {{"active", "boolean", "Only those that have not ended, or only those that have"},
          {"everyone", "boolean", "Also other users' jobs that the caller may see"},
          {"project", "string", "Only that project's"},
          {"filter", "string", "Conditions such as lr=0.01,loss<0.5 that all hold"},
          {"sort", "string", "A parameter or metric; with a minus before it, the largest first"},
          {"limit", "integer", "Jobs in a page, up to 1000; 100 by default"},
          {"cursor", "string", "The 'next' of the page before"}};
}

api::JobPage search_jobs(const JobContext& jobs, const Call& call) {
  const int64_t limit = call.integer("limit", 1, 1000).value_or(100);
  const auto cursor = call.text("cursor")
                          ? std::optional{Ranked::from(call.parameters.at("cursor"))}
                          : std::nullopt;
  const std::vector<Condition> conditions = parse_conditions(call.text("filter").value_or(""));
  const auto order =
      call.text("sort") ? std::optional{JobOrder::parse(call.parameters.at("sort"))} : std::nullopt;
  db::JobSearch search{call.flag("active"), order || !cursor ? JobId{INT64_MAX} : cursor->id,
                       order || !conditions.empty() ? INT64_MAX : limit + 1};
  api::JobPage page;
  jobs.database.read([&](db::Session& session) {
    if (jobs.team.on && !call.flag("everyone").value_or(false))
      search.user = call.caller.owner.user;
    if (!search.user && !call.caller.admin) search.reader = call.caller.owner.user;
    if (const auto name = call.text("project"))
      search.project = visible_project(session, call.caller, *name).id;
    std::vector<JobId> ids = db::search_jobs(session, search);
    for (const Condition& condition : conditions) keep_accepted(session, condition, ids);
    const std::vector<Ranked> ranked = rank(session, ids, order, cursor);
    const auto shown = std::span{ranked}.first(std::min(ranked.size(), static_cast<size_t>(limit)));
    for (const Ranked& job : shown)
      page.jobs.push_back(db::describe_job(session, db::get_job(session, job.id)));
    if (shown.size() < ranked.size()) page.next = shown.back().cursor();
  });
  jobs.board.explain_waits(page.jobs);
  return page;
}

}  // namespace sortie
