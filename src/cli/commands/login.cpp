#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "api/team_wire.hpp"
#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/listing.hpp"
#include "cli/prompt.hpp"
#include "cli/views.hpp"

namespace sortie::cli {
namespace {

constexpr Flag name_flag{"--as", "NAME", "What to call the server here (default: its host)"};
constexpr Flag fingerprint_flag{"--fingerprint", "HEX",
                                "Trust the certificate that has it, without asking"};

struct Destination {
  std::string name;
  api::Remote remote;
};

// A certificate that no authority vouches for is trusted on the user's word, and from then on is
// the only one.
void settle_trust(Session& session, const Arguments& arguments, Destination& to) {
  const http::Url url = http::Url::parse(to.remote.url);
  if (!url.secure) return;
  const auto shown = api::certificate_of(url);
  const auto given = arguments.has("--fingerprint") ? arguments.value("--fingerprint")
                                                    : variable("SORTIE_FINGERPRINT");
  if (given)
    to.remote.fingerprint = as_usage("--fingerprint", [&] { return parse_fingerprint(*given); });
  if (!given && to.remote.fingerprint != shown.fingerprint) {
    if (shown.doubt && !arguments.has("--yes"))
      confirm(fmt::format(
          "The certificate of {} {}. Its fingerprint is {}, as 'sortie server status' shows there. "
          "Trust it?",
          url.authority(),
          to.remote.fingerprint ? "has changed" : fmt::format("is not trusted ({})", *shown.doubt),
          shown.fingerprint.str()));
    to.remote.fingerprint = shown.doubt ? std::optional{shown.fingerprint} : std::nullopt;
  }
  if (to.remote.fingerprint != shown.fingerprint) return;
  session.home().claim();
  replace_file(session.certificate_file(to.name), shown.pem, Sync::no);
}

Destination destination_of(Session& session, const Arguments& arguments) {
  const auto known = api::KnownServers::load(session.home());
  const auto word = !arguments.words.empty()    ? arguments.words[0]
                    : arguments.has("--server") ? arguments.value("--server")
                    : variable("SORTIE_SERVER") ? variable("SORTIE_SERVER")
                                                : known.current;
  if (!word)
    throw Error{Code::usage, "there is no server to sign in to"}.hint(
        "give its address, as in: sortie login https://gpu.example.edu:7420");
  Destination to{*word};
  if (!known.servers.contains(*word)) {
    const http::Url url = as_usage("", [&] { return http::Url::parse(*word); });
    const auto same = std::ranges::find_if(
        known.servers, [&](const auto& each) { return each.second.url == url.str(); });
    to = {same != known.servers.end()        ? same->first
          : known.servers.contains(url.host) ? url.authority()
                                             : url.host,
          {url.str()}};
  }
  if (known.servers.contains(to.name)) to.remote = known.servers.at(to.name);
  to.name = arguments.value("--as").value_or(to.name);
  if (to.name == "personal" || to.name.empty() || contains(to.name, "/"))
    throw Error{Code::usage, fmt::format("a server cannot be called {}", quote(to.name))};
  to.remote.token.clear();
  settle_trust(session, arguments, to);
  return to;
}

api::Client client_for(const api::Remote& remote) {
  return {[remote] { return api::dial(remote); }, [](Duration) { return false; }};
}

int remember(Session& session, const Arguments& arguments, Destination to,
             const std::string& token) {
  to.remote.token = token;
  const auto me = client_for(to.remote).get<api::UserDetail>("/me");
  auto known = api::KnownServers::load(session.home());
  known.servers[to.name] = to.remote;
  known.current = to.name;
  known.save(session.home());
  return report(
      arguments, me,
      fmt::format("signed in to {} as {}; 'sortie use personal' goes back to your own server",
                  to.name, me.name));
}

int login(Session& session, const Arguments& arguments) {
  arguments.exclude({"--user", "--token"});
  const Destination to = destination_of(session, arguments);
  if (const auto token = arguments.value("--token"))
    return remember(session, arguments, to,
                    *token == "-" ? std::string{trim(ask_secretly("Token"))} : *token);
  const std::string user =
      arguments.has("--user") ? arguments.value("--user").value() : ask("User");
  const api::SignIn request{user, ask_secretly("Password"), host_name()};
  return remember(session, arguments, to,
                  client_for(to.remote).send<api::IssuedToken>("POST", "/sessions", request).token);
}

int sign_up(Session& session, const Arguments& arguments) {
  const auto email = arguments.value("--email");
  if (!email || arguments.has("--user") == arguments.has("--code"))
    throw Error{Code::usage, "it needs --email, and either --user or --code"}.hint(
        "see 'sortie signup --help'");
  const Destination to = destination_of(session, arguments);
  auto code = arguments.value("--code");
  const std::string password =
      code ? ask_secretly("The password that you chose") : ask_new_password();
  if (!code) {
    client_for(to.remote).call(
        {"POST", "/sign-ups",
         to_json(api::SignUp{arguments.value("--user").value(), *email, password})});
    if (isatty(STDIN_FILENO) == 0)
      return report_done(
          arguments,
          fmt::format("a code is on its way to {}; run this again with --code instead of --user",
                      *email));
    code = ask("The code that was sent to " + printable(*email));
  }
  return remember(
      session, arguments, to,
      client_for(to.remote)
          .send<api::IssuedToken>("POST", "/sign-ups/confirm",
                                  api::Confirmation{*email, *code, password, host_name()})
          .token);
}

int logout(Session& session, const Arguments& arguments) {
  auto known = api::KnownServers::load(session.home());
  const auto server =
      session.remote() ? known.servers.find(session.server_name()) : known.servers.end();
  if (server == known.servers.end())
    throw Error{Code::conflict, "you are not signed in to a server"}.hint(
        "'sortie use' lists those that you are");
  try {
    client_for(server->second).call({"DELETE", "/sessions/current"});
  } catch (const Error& error) {
    if (error.code() != Code::unauthorized)
      notice(fmt::format("the token could not be revoked: {}", error.what()),
             "revoke it later with 'sortie token rm'");
  }
  const std::string name = server->first;
  known.servers.erase(server);
  if (known.current == name) known.current.reset();
  known.save(session.home());
  return report_done(arguments, "signed out of " + name);
}

int use(Session& session, const Arguments& arguments) {
  auto known = api::KnownServers::load(session.home());
  if (!arguments.words.empty()) {
    const std::string& name = arguments.words[0];
    if (name != "personal" && !known.servers.contains(name))
      throw Error{Code::not_found, fmt::format("you are not signed in to {}", quote(name))}.hint(
          "'sortie use' lists the servers, and 'sortie login URL' adds one");
    known.current = name != "personal" ? std::optional{name} : std::nullopt;
    known.save(session.home());
    if (variable("SORTIE_SERVER")) notice("SORTIE_SERVER is set, and goes first");
  }
  std::vector<ServerChoice> choices{{"personal", "", !known.current}};
  for (const auto& [name, remote] : known.servers)
    choices.push_back({name, remote.url, known.current == name});
  return print_list(arguments, choices, {"", "NAME", "URL"}, "", [](const ServerChoice& each) {
    return Strings{each.current ? "*" : "", printable(each.name), printable(each.url)};
  });
}

}  // namespace

Command login_command() {
  return {"login",
          "[URL]",
          "Sign in to a team's server, and use it from now on",
          "Without a terminal, the password is a line of standard input.",
          {{"-u,--user", "NAME", "Your name, or your mail address"},
           {"--token", "TOKEN", "Instead of a password; with - it is asked for"},
           name_flag,
           fingerprint_flag,
           yes_flag,
           json_flag},
          "sortie login https://gpu.example.edu:7420 --user mei",
          login};
}

Command signup_command() {
  return {"signup",
          "[URL]",
          "Make yourself an account on a team's server",
          "It asks for a password, and for the code that is then sent to you by mail.",
          {{"-u,--user", "NAME", "The name that you want"},
           {"--email", "ADDRESS", "At a domain that the server allows"},
           {"--code", "CODE", "Finish with the code that was sent"},
           name_flag,
           fingerprint_flag,
           yes_flag,
           json_flag},
          "sortie signup https://gpu.example.edu:7420 --user mei --email mei@example.edu",
          sign_up};
}

Command logout_command() {
  return {"logout", "",          "Revoke this machine's token, and forget the server",
          "",       {json_flag}, "sortie logout",
          logout};
}

Command use_command() {
  return {
      "use",
      "[NAME]",
      "Choose the server that commands go to",
      "NAME is 'personal', or one that you have signed in to. --server and SORTIE_SERVER go first.",
      {json_flag},
      "sortie use personal",
      use};
}

}  // namespace sortie::cli
