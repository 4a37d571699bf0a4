#include "core/credit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "base/error.hpp"

namespace sortie {
namespace {

constexpr int64_t hour = 3600;

}  // namespace

Credits parse_credits(std::string_view text) {
  const std::string_view digits = trim(text).substr(trim(text).starts_with('-') ? 1 : 0);
  const auto parts = split(digits, '.');
  const std::string_view fraction = parts.size() == 2 ? parts[1] : "";
  const bool plain = digits.find_first_not_of("0123456789.") == std::string_view::npos &&
                     digits.find_first_of("0123456789") != std::string_view::npos &&
                     parts.size() <= 2 && parts[0].size() <= 10 && fraction.size() <= 6;
  const Credits amount{plain ? to_integer(fmt::format("0{}{:0<6}", parts[0], fraction)).value_or(0)
                             : 0};
  if (!plain || amount > most_credits)
    throw Error{Code::invalid, fmt::format("{} is not a number of credits", quote(text))}.hint(
        "write it like 100 or 0.25, with up to six decimals");
  return trim(text).starts_with('-') ? Credits{} - amount : amount;
}

std::string to_text(Credits credits) {
  const int64_t size = std::abs(credits.count);
  std::string text = fmt::format("{}{}.{:06}", credits.count < 0 ? "-" : "", size / Credits::scale,
                                 size % Credits::scale);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

int64_t whole_seconds(Duration time) {
  return std::max<int64_t>(0, std::chrono::ceil<std::chrono::seconds>(time).count());
}

// In two parts, so that nothing overflows.
Credits cost_of(Credits price, int64_t seconds) {
  return {price.count / hour * seconds + (price.count % hour * seconds + hour - 1) / hour};
}

int64_t Funds::reach(Credits price) const {
  return free_seconds + std::min(credits, most_credits).count * hour / price.count;
}

Funds top_up(const Funds& held, const Funds& spare, Credits price, int64_t seconds) {
  const int64_t free =
      std::clamp<int64_t>(seconds - held.free_seconds, 0, std::max<int64_t>(spare.free_seconds, 0));
  const Credits lacking =
      cost_of(price, std::max<int64_t>(0, seconds - held.free_seconds - free)) - held.credits;
  return {free, std::clamp(lacking, Credits{}, std::max(spare.credits, Credits{}))};
}

}  // namespace sortie
