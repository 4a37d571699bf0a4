
#include "api/team_wire.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/listing.hpp"
#include "cli/prompt.hpp"
#include "cli/tokens.hpp"

namespace sortie::cli {
namespace {

int whoami(Session& session, const Arguments& arguments) {
  const auto me = session.client().get<api::UserDetail>("/me");
  Rows rows{{"user", printable(me.name) + (me.admin ? " (administrator)" : "")},
            {"server", printable(session.server_name())}};
  add_row(rows, "mail", me.email.value_or(""));
  if (me.unix_user) add_row(rows, "runs as", me.unix_user->name);
  add_quota(rows, me.limits, me.storage);
  if (me.cache.count > 0) add_row(rows, "of that, cache", to_text(me.cache));
  arguments.json() ? print_json(me) : print(lay_out(rows));
  return 0;
}

int password(Session& session, const Arguments& arguments) {
  api::PasswordChange change;
  if (session.client().get<api::UserDetail>("/me").has_password)
    change.old_password = ask_secretly("Present password");
  change.password = ask_new_password();
  session.client().call({"PUT", "/me/password", to_json(change)});
  return report_done(arguments,
                     "the password is set; your tokens stay, and 'sortie token ls' lists them");
}

int clear_cache(Session& session, const Arguments& arguments) {
  if (!arguments.has("--yes")) confirm("Remove all that your jobs keep in $SORTIE_CACHE_DIR?");
  session.client().call({"DELETE", "/me/cache"});
  return report_done(arguments, "the cache is empty");
}

int create_token(Session& session, const Arguments& arguments) {
  return print_new_token(session, arguments, "/tokens", arguments.words[0]);
}

int list_tokens(Session& session, const Arguments& arguments) {
  return print_list(arguments, session.client().get<api::TokenList>("/tokens").tokens,
                    {"NAME", "MADE", "USED", "EXPIRES"}, "you have no tokens",
                    [](const Token& token) {
                      return Strings{printable(token.name), age_text(token.created_at, now()),
                                     token.used_at ? age_text(*token.used_at, now()) : "never",
                                     token.expires_at ? to_local_time(*token.expires_at) : "never"};
                    });
}

int remove_token(Session& session, const Arguments& arguments) {
  session.client().call({"DELETE", "/tokens/" + http::percent_encode(arguments.words[0])});
  return report_done(arguments, "revoked " + arguments.words[0]);
}

}  // namespace

std::vector<Command> account_commands() {
  return {
      {"whoami", "", "Show your account and your quotas", "", {json_flag}, "sortie whoami", whoami},
      {"password",
       "",
       "Set or change your password",
       "Without a terminal it reads the present one, if there is any, and the new one as lines.",
       {json_flag},
       "sortie password --server lab",
       password},
      {"token create",
       "NAME",
       "Make a token for a script or for git, and print it",
       "It is shown only this once.",
       {expiry_flag, json_flag},
       "sortie token create ci --expires 30d",
       create_token},
      {"token ls", "", "List your tokens", "", {json_flag}, "sortie token ls", list_tokens},
      {"token rm", "NAME", "Revoke a token", "", {json_flag}, "sortie token rm ci", remove_token},
      {"cache clear",
       "",
       "Empty your SORTIE_CACHE_DIR",
       "On a team's server it counts against your quota of storage.",
       {yes_flag, json_flag},
       "sortie cache clear -y",
       clear_cache}};
}

}  // namespace sortie::cli
