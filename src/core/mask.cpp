#include "core/mask.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace sortie {

Mask::Mask(const Strings& secrets) {
  for (const std::string& secret : secrets) {
    if (!trim(secret).empty()) secrets_.emplace_back(trim(secret));
    for (const std::string_view line :
         contains(trim(secret), "\n") ? split(secret, '\n') : std::vector<std::string_view>{}) {
      if (trim(line).size() >= 8) secrets_.emplace_back(trim(line));
    }
  }
  std::ranges::sort(secrets_, std::greater{}, &std::string::size);
  for (const std::string& secret : secrets_) starts_ += secret.front();
}

std::string Mask::scan(std::string_view bytes, bool last) {
  const std::string text = std::exchange(held_, {}).append(bytes);
  std::string clean;
  size_t covered = 0;  // up to there; secrets may overlap
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view{text}.substr(at);
    for (const std::string& secret :
         contains(starts_, rest.substr(0, 1)) ? std::span{secrets_} : std::span<std::string>{}) {
      if (!last && at >= covered && rest.size() < secret.size() && secret.starts_with(rest)) {
        held_ = rest;
        return clean;
      }
      if (!rest.starts_with(secret)) continue;
      if (at >= covered) clean += "***";
      covered = std::max(covered, at + secret.size());
      break;
    }
    if (at >= covered) clean += text[at];
  }
  return clean;
}

}  // namespace sortie
