#include "http/url.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace sortie::http {

Url Url::parse(std::string_view text) {
  const auto wrong = [&](std::string_view why) {
    return Error{Code::invalid, fmt::format("{} is not a server's address: {}", quote(text), why)}
        .hint("write it like https://gpu.example.edu:7420");
  };
  std::string_view rest = trim(text);
  Url url;
  if (const size_t at = rest.find("://"); at != std::string_view::npos) {
    const std::string scheme = lowercase(rest.substr(0, at));
    if (scheme != "http" && scheme != "https") throw wrong("it starts with neither http nor https");
    url.secure = scheme == "https";
    rest.remove_prefix(at + 3);
  }
  if (rest.size() > 2048 || std::ranges::any_of(rest, [](char c) {
        return c <= ' ' || c > '~' || c == '#' || c == '\\';
      }))
    throw wrong("it has a character that must be percent-encoded");
  std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  url.path = rest.substr(authority.size());
  if (url.path.starts_with('?')) url.path.insert(0, "/");
  if (url.path == "/") url.path.clear();
  url.port = url.secure ? 443 : 80;
  if (const size_t colon = authority.rfind(':');
      colon != std::string_view::npos && !authority.ends_with(']')) {
    const int64_t port = to_integer(authority.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535) throw wrong("its port is no number from 1 to 65535");
    url.port = static_cast<int>(port);
    authority = authority.substr(0, colon);
  }
  const bool bracketed = authority.starts_with('[') && authority.ends_with(']');
  url.host = lowercase(bracketed ? authority.substr(1, authority.size() - 2) : authority);
  if (url.host.empty() ||
      url.host.find_first_not_of(bracketed ? "0123456789abcdef:."
                                           : "abcdefghijklmnopqrstuvwxyz0123456789.-_") !=
          std::string::npos)
    throw wrong("its host is no name");
  return url;
}

std::string Url::authority() const {
  const std::string name = contains(host, ":") ? "[" + host + "]" : host;
  return port == (secure ? 443 : 80) ? name : fmt::format("{}:{}", name, port);
}

bool is_loopback(std::string_view host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") &&
          host.find_first_not_of("0123456789.") == std::string_view::npos);
}

}  // namespace sortie::http
