#include <thread>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/personal_server.hpp"
#include "cli/session.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "cli/views.hpp"

namespace sortie::cli {
namespace {

void print_server(const api::ServerInfo& server, bool json) {
  if (json) return print_json(RunningServer{server});
  Rows rows{{"server", fmt::format("running, Sortie {}, {}", server.version, server.mode)},
            {"process", fmt::format("{} on {}, since {}", server.pid, printable(server.host),
                                    to_local_time(server.started_at))},
            {"url", printable(server.url)}};
  if (server.fingerprint && server.mode == "team")
    rows.push_back({"fingerprint", server.fingerprint->str()});
  add_row(rows, "home", server.home);
  if (server.store != server.home) rows.push_back({"store", printable(server.store)});
  for (const api::PoolInfo& pool : server.pools) {
    rows.push_back({"pool " + pool.name, load_text(pool)});
  }
  if (server.backup_of)
    rows.push_back({"backup of", printable(*server.backup_of) + "; its unfinished jobs are held"});
  print(lay_out(rows));
  const auto settings = status_at(AT_FDCWD, join_path(server.home, "server.yaml"));
  if (!server.home.empty() && settings &&
      TimePoint{std::chrono::seconds{settings->st_mtime}} > server.started_at) {
    notice("server.yaml has changed since this server started",
           "after 'sortie server stop', the next one reads it");
  }
}

// Nothing if none runs. It starts none.
std::optional<api::ServerInfo> find_server(Session& session) {
  if (session.remote()) return session.client().get<api::ServerInfo>("/server");
  const api::Home& home = session.home();
  if (exists(home.folder())) home.claim();
  // One that holds the lock and does not answer yet is starting or ending.
  api::Client client{[&] { return api::dial(home); },
                     [&](Duration away) { return away < 10s && home.has_server(); }};
  try {
    return client.get<api::ServerInfo>("/server");
  } catch (const Error& error) {
    if (error.code() != Code::unreachable || home.has_server()) throw;
    return std::nullopt;
  }
}

int status(Session& session, const Arguments& arguments) {
  if (const auto server = find_server(session)) {
    print_server(*server, arguments.json());
    return 0;
  }
  if (arguments.json()) {
    print_json(AbsentServer{.home = session.home().folder()});
  } else {
    print("The server is not running. Any command that needs it starts it.\n");
  }
  return 1;
}

void end_server(const api::Home& home) {
  const auto token = [&] {
    return api::read_announcement(home).value_or(api::Announcement{}).token;
  };
  const std::string before = token();
  try {
    api::Client{[&] { return api::dial(home); }, [](Duration) { return false; }}.call(
        {"POST", "/server/stop"});
  } catch (const Error& error) {
    if (error.code() != Code::unreachable) throw;  // it may end before it answers
  }
  // Another command may start the next one at once, which has another token.
  const auto deadline = Steady::now() + 60s;
  for (Backoff pause{1ms, 50ms}; home.has_server(); std::this_thread::sleep_for(pause.next())) {
    if (const std::string present = token(); !present.empty() && present != before) return;
    if (Steady::now() > deadline) {
      throw Error{Code::system, "the server has not ended within a minute"}.hint("see " +
                                                                                 home.log());
    }
  }
}

void require_own(Session& session) {
  if (session.remote())
    throw Error{Code::usage,
                fmt::format("commands go to {}, which is started and stopped on its own machine",
                            session.server_name())}
        .hint("for your own server, add --server personal");
}

int start(Session& session, const Arguments& arguments) {
  require_own(session);
  if (arguments.has("--adopt")) {
    const auto server = find_server(session);
    if (server && !server->backup_of) {
      throw Error{Code::conflict,
                  "there is nothing to adopt: this home is not a backup, or has adopted already"}
          .hint("leave out --adopt");
    }
    if (server) end_server(session.home());
    start_server(session.home(), {"--adopt"});
  }
  const auto server = session.client().get<api::ServerInfo>("/server");
  if (arguments.has("--adopt") && server.backup_of) {
    throw Error{Code::conflict, "another command started the server first, without adopting"}.hint(
        "try again");
  }
  print_server(server, arguments.json());
  return 0;
}

int stop(Session& session, const Arguments& arguments) {
  require_own(session);
  const auto server = find_server(session);
  if (server) end_server(session.home());
  if (arguments.json()) {
    print_json(AbsentServer{.home = session.home().folder()});
  } else {
    notice(server ? "the server has stopped; running jobs go on, and queued ones wait for the next"
                  : "the server is not running");
  }
  return 0;
}

}  // namespace

Command server_start_command() {
  return {
      "server start",
      "",
      "Start your personal server",
      "Any command that needs the server does this by itself.",
      {{"--adopt", "", "In a backup: take over the unfinished jobs of an original that is gone"},
       json_flag},
      "sortie server start",
      start};
}

Command server_stop_command() {
  return {"server stop",
          "",
          "Stop your personal server",
          "Running jobs go on, and the next server picks them up. It reads server.yaml anew.",
          {json_flag},
          "sortie server stop",
          stop};
}

Command server_status_command() {
  return {"server status",
          "",
          "Show whether the server runs, and its pools",
          "It exits with 1 if none runs, and starts none.",
          {json_flag},
          "sortie server status --json",
          status};
}

}  // namespace sortie::cli
