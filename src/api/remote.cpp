#include "api/remote.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "http/socket.hpp"

namespace sortie::api {
namespace {

constexpr auto patience = 10s;

http::Stream connect(const http::Url& url) {
  std::optional<Error> failure;
  for (const http::Address& address : http::resolve(url.host, url.port)) {
    try {
      return http::Stream{http::connect_tcp(address, patience)};
    } catch (const Error& error) {
      failure = error;
    }
  }
  throw failure.value().hint(
      "check the address, and that the server runs; 'sortie use personal' goes back to your own");
}

}  // namespace

KnownServers KnownServers::load(const Home& home) {
  const std::string path = home.path("servers.json");
  try {
    auto known = from_json<KnownServers>(read_file(path).value_or("{}"));
    if (known.version > 1) throw Error{Code::unsupported, "it is from a newer Sortie"};
    if (known.current && !known.servers.contains(*known.current))
      throw Error{Code::invalid, "its current server is not among its servers"};
    return known;
  } catch (const Error& error) {
    throw error.at(printable(path)).hint("mend it, or remove it and run 'sortie login' again");
  }
}

void KnownServers::save(const Home& home) const {
  home.claim();
  replace_file(home.path("servers.json"), indented(to_json(*this)) + "\n", Sync::yes);
}

Link dial(const Remote& remote) {
  const http::Url url = http::Url::parse(remote.url);
  if (!url.secure && !http::is_loopback(url.host))
    throw Error{Code::forbidden,
                fmt::format("{} would carry your token in the clear", url.origin())}
        .hint("use https");
  Link link{connect(url),
            remote.token,
            url.path.substr(0, url.path.find_last_not_of('/') + 1),
            {{"Host", url.authority()}}};
  if (!url.secure) return link;
  const auto shown =
      link.stream.connect_tls(url.host, !remote.fingerprint, Steady::now() + patience);
  if (remote.fingerprint ? shown.fingerprint == remote.fingerprint : !shown.doubt) return link;
  throw Error{
      Code::forbidden,
      fmt::format("the certificate of {} {}; its fingerprint is {}", url.authority(),
                  remote.fingerprint ? "is not the one that you trusted"
                                     : fmt::format("is not trusted ({})", shown.doubt.value_or("")),
                  shown.fingerprint.str())}
      .hint("if its administrator confirms that, run 'sortie login' or set SORTIE_FINGERPRINT");
}

http::Stream::Certificate certificate_of(const http::Url& url) {
  return connect(url).connect_tls(url.host, true, Steady::now() + patience);
}

}  // namespace sortie::api
