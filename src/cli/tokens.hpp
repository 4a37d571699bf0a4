#pragma once

#include <optional>
#include <string>

#include "api/team_wire.hpp"
#include "cli/command.hpp"
#include "cli/session.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {

constexpr Flag expiry_flag{"--expires", "TIME", "After so long (default 90d), or never"};

// Alone on its line, for a script to take.
inline int print_token(const Arguments& arguments, const api::IssuedToken& token) {
  arguments.json() ? print_json(token) : print(token.token + "\n");
  return 0;
}

inline int print_new_token(Session& session, const Arguments& arguments, const std::string& path,
                           const std::string& name) {
  api::NewToken request{name};
  if (const auto time = arguments.value("--expires"))
    request.lifetime = *time == "never" ? std::nullopt : std::optional{as_usage("--expires", [&] {
      return parse_duration(*time);
    })};
  return print_token(arguments, session.client().send<api::IssuedToken>("POST", path, request));
}

}  // namespace sortie::cli
