#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/text.hpp"

namespace sortie {

// What server.yaml says of one registry.
struct Registry {
  Strings mirrors;  // each HOST[/PREFIX]; they are tried first, in this order
  std::optional<bool>
      insecure;              // plain HTTP or any certificate will do; by default only on loopback
  std::string certificates;  // a folder with its authority's
  std::string username, password;
};

// By host.
using Registries = std::map<std::string, Registry>;

}  // namespace sortie
