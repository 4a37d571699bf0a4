#include "core/release.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace sortie {

std::optional<Release> Release::read(std::string_view text) {
  text = trim(text);
  Release release;
  size_t count = 0;
  for (const std::string_view part :
       split(text.substr(0, text.find_first_not_of("0123456789.")), '.')) {
    const auto number = to_integer(part);
    if (!number || count == release.parts.size()) break;
    release.parts.at(count++) = *number;
  }
  return count > 0 ? std::optional{release} : std::nullopt;
}

std::string Release::str() const { return fmt::format("{}.{}", parts[0], parts[1]); }

}  // namespace sortie
