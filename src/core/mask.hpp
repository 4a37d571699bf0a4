#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace sortie {

// Takes secrets out of a stream, also where one is cut between two of its pieces.
class Mask {
 public:
  Mask() = default;
  // Of a secret with several lines each longer line counts too.
  explicit Mask(const Strings& secrets);

  bool empty() const { return secrets_.empty(); }
  // It holds back an end that may be the start of a secret.
  std::string pass(std::string_view bytes) { return scan(bytes, false); }
  std::string finish() { return scan("", true); }

 private:
  std::string scan(std::string_view bytes, bool last);

  Strings secrets_;     // the longest first
  std::string starts_;  // their first bytes
  std::string held_;
};

}  // namespace sortie
