#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sortie::cloud {

struct MailSettings {
  std::string server;  // smtp://HOST[:PORT] or smtps://HOST[:PORT]
  std::string from, username, password;
  bool insecure = false;  // a server without TLS will do
};

// `to` is a plain address; the subject and the text are any UTF-8. Throws Code::unreachable.
void send_mail(const MailSettings& settings, const std::string& to, std::string_view subject,
               std::string_view text);

}  // namespace sortie::cloud
