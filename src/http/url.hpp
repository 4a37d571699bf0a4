#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sortie::http {

// http://HOST[:PORT][/PATH], or the same with https.
struct Url {
  bool secure = true;
  std::string host;  // in lower case, and without brackets
  int port = 443;
  std::string path;  // with any query, as it was encoded; empty for "/"

  // Without a scheme it is https. Throws Code::invalid.
  static Url parse(std::string_view text);

  // HOST, and :PORT unless that is the usual one.
  std::string authority() const;
  std::string origin() const { return (secure ? "https://" : "http://") + authority(); }
  std::string str() const { return origin() + path; }
};

bool is_loopback(std::string_view host);

}  // namespace sortie::http
