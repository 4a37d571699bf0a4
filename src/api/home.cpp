#include "api/home.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "http/socket.hpp"

namespace sortie::api {
namespace {

Error foreign(const Home& home) {
  return Error{Code::forbidden, fmt::format("{} belongs to another user", printable(home.folder()))}
      .hint("set SORTIE_HOME to a folder of your own");
}

Link dial_other_machine(const Announcement& server) {
  std::string failure = "it listens on no network";
  for (const std::string& address : server.addresses) {
    try {
      http::Stream stream{http::connect_tcp(http::Address::parse(address), 2s)};
      stream.connect_tls(server.fingerprint.value_or(Digest{}), Steady::now() + 5s);
      return {std::move(stream), server.token};
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  throw Error{Code::unreachable, fmt::format("the server on {} cannot be reached: {}",
                                             printable(server.host), failure)}
      .hint(fmt::format("work on {}, or run 'sortie server stop' there", printable(server.host)));
}

}  // namespace

Home Home::from_environment() {
  std::optional<std::string> folder = variable("SORTIE_HOME");
  if (!folder || folder->starts_with("~/")) {
    const auto home = variable("HOME");
    if (!home) {
      throw Error{Code::invalid, "neither SORTIE_HOME nor HOME is set"}.hint(
          "set SORTIE_HOME to a folder for Sortie's state");
    }
    folder = join_path(*home, folder ? folder->substr(2) : ".local/share/sortie");
  }
  if (!folder->starts_with('/')) folder = join_path(current_folder(), *folder);
  return Home{real_path(*folder).value_or(normal_path(*folder))};
}

void Home::claim() const {
  try {
    make_folders(folder_, 0700, Sync::yes);
  } catch (const Error& error) {
    throw error.hint("set SORTIE_HOME to a folder that you may write");
  }
  if (status_of(open_file(folder_, O_PATH).get()).st_uid != geteuid()) throw foreign(*this);
}

bool Home::has_server() const {
  const Fd file = try_open(AT_FDCWD, lock(), O_RDWR);
  return file && !try_lock(file.get(), lock());
}

std::optional<Announcement> read_announcement(const Home& home) {
  try {
    return from_json<Announcement>(read_file(home.announcement()).value_or(""));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Link dial(const Home& home, bool must_be_own) {
  try {
    Fd socket = http::connect_unix(home.socket());
    // Our environment and code go to no one else.
    if (must_be_own && http::peer_of(socket.get()).user != geteuid()) throw foreign(home);
    return {http::Stream{std::move(socket)}, ""};
  } catch (const Error& error) {
    const auto server = error.code() == Code::unreachable ? read_announcement(home) : std::nullopt;
    const bool elsewhere =
        server && (server->host != host_name() || !server->process.of_this_boot());
    if (!elsewhere) throw;
    return dial_other_machine(*server);
  }
}

}  // namespace sortie::api
