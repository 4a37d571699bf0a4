#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sortie {

// A version number such as 535.54.03, which compares part by part. Missing parts count as 0.
struct Release {
  std::array<int64_t, 4> parts{};

  // Of the numbers with which the text starts. Nothing if it starts with none.
  static std::optional<Release> read(std::string_view text);

  Release major_minor() const { return {{parts[0], parts[1]}}; }
  // "12.4"
  std::string str() const;
  auto operator<=>(const Release&) const = default;
};

}  // namespace sortie
