#include <fmt/format.h>
#include <unistd.h>

#include "api/team_wire.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/listing.hpp"
#include "cli/prompt.hpp"

namespace sortie::cli {
namespace {

std::string secret_path(const std::string& name) {
  return "/secrets/" + http::percent_encode(name);
}

std::string read_value(const Arguments& arguments) {
  if (arguments.words.size() > 1) return arguments.words[1];
  if (isatty(STDIN_FILENO) != 0) return ask_secretly("Value");
  std::string value = read_all(STDIN_FILENO, "the value", 64 * KiB + 3);
  // As `echo` or an editor ends a single line.
  if (!value.empty() && value.find('\n') == value.size() - 1)
    value.resize(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  return value;
}

int set_secret(Session& session, const Arguments& arguments) {
  const std::string& name = arguments.words[0];
  if (contains(name, "="))
    throw Error{Code::usage, "a secret's name has no '='"}.hint(
        "give the value on standard input, or as a second word");
  as_usage("", [&] { validate_secret_name(name); });
  const auto secret = session.client().send<Secret>("PUT", secret_path(name),
                                                    api::SecretValue{read_value(arguments)});
  return report(arguments, secret, fmt::format("set {0}; a job gets it with --secret {0}", name));
}

int ls(Session& session, const Arguments& arguments) {
  return print_list(arguments, session.client().get<api::SecretList>("/secrets").secrets,
                    {"NAME", "SET", "BY"}, "the project has no secrets", [](const Secret& secret) {
                      return Strings{secret.name, age_text(secret.updated_at, now()),
                                     printable(secret.user)};
                    });
}

int rm(Session& session, const Arguments& arguments) {
  session.client().call({"DELETE", secret_path(arguments.words[0])});
  return report_done(arguments, "removed " + arguments.words[0]);
}

}  // namespace

std::vector<Command> secret_commands() {
  return {
      {"secret set",
       "NAME [VALUE]",
       "Keep a secret for the project's jobs",
       "Without a value it asks, or reads standard input, which keeps it out of your shell's "
       "history.\nA job that names it gets it as a variable, and its log shows *** instead.",
       {json_flag},
       "sortie secret set HF_TOKEN < token.txt",
       set_secret},
      {"secret ls",
       "",
       "List the project's secrets, without their values",
       "",
       {json_flag},
       "sortie secret ls",
       ls},
      {"secret rm", "NAME", "Remove a secret", "", {json_flag}, "sortie secret rm HF_TOKEN", rm}};
}

}  // namespace sortie::cli
