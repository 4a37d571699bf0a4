#include <fmt/format.h>

#include "api/pool_wire.hpp"
#include "api/team_wire.hpp"
#include "cli/commands/commands.hpp"
#include "cli/listing.hpp"
#include "cli/prompt.hpp"
#include "cli/tokens.hpp"

namespace sortie::cli {
namespace {

std::vector<Flag> user_flags(std::vector<Flag> flags) {
  flags.insert(flags.end(), {{"--email", "ADDRESS", "For their notifications"},
                             {"--admin", "", "Make them an administrator"},
                             {"--password", "", "Ask for a password for them"},
                             {"--unix-user", "NAME",
                              "Run their jobs as that user of the machine, with its home"},
                             json_flag});
  return flags;
}

api::UserUpdate settings_in(const Arguments& arguments) {
  arguments.exclude({"--admin", "--no-admin"});
  return {arguments.value("--email"),
          arguments.has("--password") ? std::optional{ask_new_password()} : std::nullopt,
          arguments.value("--unix-user"),
          arguments.has("--admin") || arguments.has("--no-admin")
              ? std::optional{arguments.has("--admin")}
              : std::nullopt};
}

int add_user(Session& session, const Arguments& arguments) {
  as_usage("", [&] { validate_account_name(arguments.words[0]); });
  return print_token(
      arguments, session.client().send<api::IssuedToken>(
                     "POST", "/users", api::NewUser{settings_in(arguments), arguments.words[0]}));
}

int list_users(Session& session, const Arguments& arguments) {
  return print_list(arguments, all_pages(session, "/users", &api::UserPage::users),
                    {"NAME", "STATE", "MAIL", "RUNS AS", "STORAGE"}, "",
                    [](const api::UserDetail& user) {
                      return Strings{printable(user.name),
                                     user.disabled ? "disabled"
                                     : user.admin  ? "admin"
                                                   : "active",
                                     user.email.value_or(""),
                                     user.unix_user ? printable(user.unix_user->name) : "",
                                     to_text(user.storage)};
                    });
}

int update_user(std::optional<bool> disabled, Session& session, const Arguments& arguments) {
  api::UserUpdate update = settings_in(arguments);
  update.disabled = disabled;
  const auto user =
      session.client().send<api::UserDetail>("PATCH", api::user_path(arguments.words[0]), update);
  return report(arguments, user,
                user.name + (!disabled   ? " is updated"
                             : *disabled ? " is disabled, and their jobs are being stopped"
                                         : " is enabled"));
}

int issue(Session& session, const Arguments& arguments) {
  return print_new_token(session, arguments, api::user_path(arguments.words[0], "/tokens"),
                         "issued-" + random_hex(3));
}

int grant(Session& session, const Arguments& arguments) {
  const api::Grant request{as_usage("", [&] { return parse_credits(arguments.words[1]); }),
                           arguments.value("--note").value_or("")};
  const auto after =
      session.client().send<api::Balance>("POST", api::project_path(arguments.words[0], "/grants"),
                                          request, {{"Idempotency-Key", random_hex(16)}});
  return report(arguments, after,
                fmt::format("{} now has {} credits", after.project, to_text(after.balance)));
}

template <class Detail>
int change_quota(Session& session, const Arguments& arguments, const std::string& path) {
  Quota own = session.client().get<Detail>(path).quota;
  bool changed = false;
  for (const char* key : quota_keys) {
    const std::string flag = fmt::format("--{}", key);
    if (const auto text = arguments.value(flag))
      as_usage(flag, [&] { set_quota(own, key, *text); });
    changed |= arguments.has(flag);
  }
  if (changed) session.client().call({"PUT", path + "/quota", to_json(own)});
  const Quota limits = session.client().get<Detail>(path).limits;
  Rows rows;
  for (const auto& [key, text] : describe(limits)) rows.push_back({key, text});
  arguments.json() ? print_json(limits) : print(lay_out(rows));
  return 0;
}

int quota(Session& session, const Arguments& arguments) {
  const auto project = arguments.value("--project");
  if (project.has_value() != arguments.words.empty())
    throw Error{Code::usage, "it needs a user, or --project NAME"}.hint(
        "see 'sortie admin quota --help'");
  return project ? change_quota<api::ProjectDetail>(session, arguments, api::project_path(*project))
                 : change_quota<api::UserDetail>(session, arguments,
                                                 api::user_path(arguments.words[0]));
}

// A device's id has a colon, and a pool's name has none.
Drain place_in(const Arguments& arguments) {
  Drain place{.reason = arguments.value("--reason").value_or("")};
  for (const std::string& word : arguments.words)
    contains(word, ":") ? void(place.device = word) : void(place.pool = word);
  return place;
}

int drain(Session& session, const Arguments& arguments) {
  const auto done = session.client().send<Drain>("POST", "/drains", place_in(arguments));
  return report(arguments, done,
                fmt::format("{} starts no more jobs; those that run go on",
                            done.device.value_or("the pool " + done.pool)));
}

int undrain(Session& session, const Arguments& arguments) {
  const Drain place = place_in(arguments);
  session.client().call(
      {"DELETE",
       http::with_query("/drains", {{"pool", place.pool}, {"device", place.device.value_or("")}})});
  return report_done(arguments, "jobs start there again");
}

int audit(Session& session, const Arguments& arguments) {
  const auto entries = all_pages(session, "/audit", &api::AuditPage::entries,
                                 {{"user", arguments.value("--user").value_or("")}},
                                 arguments.integer("--limit", 1, INT32_MAX).value_or(100));
  return print_list(arguments, entries, {"TIME", "USER", "FROM", "ACTION", "OUTCOME", "SUBJECT"},
                    "the audit log is empty", [](const AuditEntry& entry) {
                      return Strings{to_local_time(entry.time),
                                     printable(entry.user),
                                     printable(entry.address),
                                     entry.action,
                                     entry.outcome,
                                     printable(entry.subject)};
                    });
}

}  // namespace

std::vector<Command> admin_commands() {
  return {
      {"admin user add", "NAME", "Add a user, and print their first token",
       "They sign in with 'sortie login URL --token -', and may then set a password.",
       user_flags({}), "sortie admin user add mei --email mei@example.edu", add_user},
      {"admin user ls", "", "List the users", "", {json_flag}, "sortie admin user ls", list_users},
      {"admin user update", "NAME", "Change a user",
       "Empty text takes an address or a Unix user away. A new password revokes all their tokens.",
       user_flags({{"--no-admin", "", "Make them an ordinary user"}}),
       "sortie admin user update mei --unix-user mei", std::bind_front(update_user, std::nullopt)},
      {"admin user token",
       "NAME",
       "Print a new token for a user",
       "",
       {expiry_flag, json_flag},
       "sortie admin user token mei",
       issue},
      {"admin user disable",
       "NAME",
       "Lock a user out, and stop their jobs",
       "All that they have stored stays.",
       {json_flag},
       "sortie admin user disable mei",
       std::bind_front(update_user, true)},
      {"admin user enable",
       "NAME",
       "Let a user in again",
       "",
       {json_flag},
       "sortie admin user enable mei",
       std::bind_front(update_user, false)},
      {"admin credits grant",
       "NAME N",
       "Give credits to a user or a project",
       "A number below zero takes some back.",
       {{"-m,--note", "TEXT", "For their statement"}, json_flag},
       "sortie admin credits grant mei 100",
       grant},
      {"admin quota",
       "[USER]",
       "Show or set the quota of a user, or with --project of a project",
       "Each may also be 'unlimited', or 'default' for what server.yaml says.",
       {{"--jobs", "N", "That run at once"},
        {"--gpus", "N", "Devices at once"},
        {"--time", "TIME", "Of one job"},
        {"--storage", "SIZE", "In all"},
        {"--datasets", "SIZE", "Of one job's datasets and models"},
        json_flag},
       "sortie admin quota mei --gpus 2 --time 12h\nsortie admin quota --project vision --storage "
       "2T",
       quota},
      {"admin drain",
       "[POOL] [DEVICE]",
       "Start no more jobs in a pool, or on one device",
       "Jobs that run go on. It lasts until 'undrain', also across restarts.",
       {{"-m,--reason", "TEXT", "For those who wait"}, json_flag},
       "sortie admin drain local nvidia:3 -m 'fan broken'",
       drain},
      {"admin undrain",
       "[POOL] [DEVICE]",
       "Start jobs there again",
       "",
       {json_flag},
       "sortie admin undrain local",
       undrain},
      {"admin audit",
       "",
       "List who has changed what",
       "The newest comes first.",
       {{"--user", "NAME", "Only theirs"}, {"--limit", "N", "So many (default 100)"}, json_flag},
       "sortie admin audit --user mei",
       audit}};
}

}  // namespace sortie::cli
