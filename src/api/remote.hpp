#pragma once

#include <map>
#include <optional>
#include <string>

#include "api/client.hpp"
#include "api/home.hpp"
#include "http/url.hpp"

namespace sortie::api {

// A server that is reached over the network.
struct Remote {
  std::string url;
  std::string token;
  std::optional<Digest> fingerprint;  // of its certificate, where no authority vouches for that
};
BOOST_DESCRIBE_STRUCT(Remote, (), (url, token, fingerprint))

// servers.json in SORTIE_HOME: those that the user has signed in to.
struct KnownServers {
  int version = 1;
  std::optional<std::string> current;  // none: the personal server
  std::map<std::string, Remote> servers;

  static KnownServers load(const Home& home);
  void save(const Home& home) const;
};
BOOST_DESCRIBE_STRUCT(KnownServers, (), (version, current, servers))

// Throws Code::forbidden rather than sending a token to a server that it cannot trust.
Link dial(const Remote& remote);

// For the user to judge.
http::Stream::Certificate certificate_of(const http::Url& url);

}  // namespace sortie::api
