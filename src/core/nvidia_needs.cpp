#include "core/nvidia_needs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/cuda.hpp"

namespace sortie {
namespace {

// In this order, the least of several is "and", and the greatest is "or".
enum class Truth : uint8_t { no, unknown, yes };

struct Card {
  const Device& device;
  std::optional<Release> driver = Release::read(device.driver);
  std::optional<Release> capability = Release::read(device.capability);
  std::optional<Release> cuda = !device.cuda.empty() ? Release::read(device.cuda)
                                : driver             ? cuda_of_driver(*driver)
                                                     : std::nullopt;

  std::string name() const { return "the " + printable(device.model); }
  std::string driver_text() const {
    return fmt::format("{} has driver {}{}", name(), printable(device.driver),
                       cuda ? ", which supports CUDA up to " + cuda->str() : "");
  }
};

Truth holds(std::string_view term, const Card& card) {
  const size_t start = term.find_first_of("<>=!"), end = term.find_first_not_of("<>=!", start);
  if (end == std::string_view::npos) return Truth::unknown;
  const std::string_view property = term.substr(0, start), test = term.substr(start, end - start),
                         value = term.substr(end);
  std::strong_ordering order = std::strong_ordering::equal;
  if (property == "brand") {
    if (card.device.brand.empty()) return Truth::unknown;
    order = card.device.brand <=> lowercase(value);
  } else {
    const auto own = property == "cuda"     ? card.cuda
                     : property == "driver" ? card.driver
                     : property == "arch"   ? card.capability
                                            : std::nullopt;
    const auto wanted = Release::read(value);
    if (!own || !wanted) return Truth::unknown;
    order = *own <=> *wanted;
  }
  const bool met = test == "!=" ? order != 0
                                : contains(test, order == 0  ? "="
                                                 : order < 0 ? "<"
                                                             : ">");
  return met ? Truth::yes : Truth::no;
}

// A space is "or", and a comma "and".
void check_constraint(const std::string& variable, std::string_view constraint, const Card& card,
                      Fit& fit) {
  std::vector<std::string_view> choices = split(constraint, ' ');
  std::erase(choices, "");
  Truth any = choices.empty() ? Truth::yes : Truth::no;
  for (const std::string_view choice : choices) {
    Truth all = Truth::yes;
    for (const std::string_view term : split(choice, ',')) all = std::min(all, holds(term, card));
    any = std::max(any, all);
  }
  if (any == Truth::yes) return;
  const std::string needs =
      fmt::format("the image needs {} ({}{})", printable(choices[0]), printable(variable),
                  choices.size() > 1 ? ", which has other choices too" : "");
  if (any == Truth::unknown)
    return fit.doubts.push_back(
        fmt::format("{}, and too little is known of {} to check that", needs, card.name()));

  const bool about_card = choices[0].starts_with("arch") || choices[0].starts_with("brand");
  fit.obstacle = about_card ? fmt::format("{}, and {} has compute capability {} and the brand {}",
                                          needs, card.name(), printable(card.device.capability),
                                          quote(card.device.brand))
                            : fmt::format("{}, and {}", needs, card.driver_text());
  const auto cuda =
      choices[0].starts_with("cuda>=") ? Release::read(choices[0].substr(6)) : std::nullopt;
  const auto driver = cuda ? driver_of_cuda(*cuda) : std::nullopt;
  fit.remedy =
      about_card ? "take another image or another card"
                 : fmt::format("take an image for {}, or update the driver{}",
                               card.cuda ? "CUDA " + card.cuda->str() + " or older" : "this driver",
                               driver ? fmt::format(" to {} or newer", driver->parts[0]) : "");
}

// `stated`: the image says so itself. Otherwise it is only a hint.
void check_release(const Release& cuda, bool stated, bool by_driver, const Card& card, Fit& fit) {
  const std::string has = fmt::format("the image has CUDA {}", cuda.str());
  const auto object = [&](std::string why, std::string remedy) {
    if (!stated) return fit.doubts.push_back(std::move(why));
    fit.obstacle = std::move(why);
    fit.remedy = std::move(remedy);
  };
  if (by_driver && card.cuda && *card.cuda < cuda) {
    const auto oldest = oldest_driver_for(cuda);
    if (card.cuda->parts[0] == cuda.parts[0] && cuda.parts[0] >= 11) {
      fit.doubts.push_back(fmt::format(
          "{}, and {}: most programs run, but those that compile kernels as they go may not", has,
          card.driver_text()));
    } else {
      object(fmt::format(
                 "{}{}, and {}", has,
                 oldest ? fmt::format(", which needs driver {} or newer", oldest->parts[0]) : "",
                 card.driver_text()),
             fmt::format("take an image for CUDA {} or older, or update the driver",
                         card.cuda->str()));
    }
  }
  if (!card.capability) return;
  if (const Release oldest = oldest_capability_for(cuda); *card.capability < oldest) {
    object(fmt::format("{}, which needs compute capability {} or higher, and {} has {}", has,
                       oldest.str(), card.name(), card.capability->str()),
           fmt::format("take an image for CUDA {} or older", cuda.parts[0] - 1));
  } else if (const Release first = first_cuda_for(*card.capability); cuda < first) {
    fit.doubts.push_back(
        fmt::format("{}, and code for {} (compute capability {}) is built from CUDA {} on", has,
                    card.name(), card.capability->str(), first.str()));
  }
}

// Machine code for X.y runs on X.z from z = y on, and PTX on anything newer.
void check_built_for(std::string list, const Card& card, Fit& fit) {
  const std::string given = list;
  for (const auto& [name, numbers] : {std::pair{"Maxwell", "5.0;5.2+PTX"},
                                      {"Pascal", "6.0;6.1+PTX"},
                                      {"Volta", "7.0+PTX"},
                                      {"Turing", "7.5+PTX"},
                                      {"Ampere", "8.0;8.6+PTX"},
                                      {"Ada", "8.9+PTX"},
                                      {"Hopper", "9.0+PTX"},
                                      {"Blackwell", "10.0;12.0+PTX"},
                                      {" ", ";"},
                                      {",", ";"},
                                      {"\"", ""}})
    list = replace_all(list, name, numbers);
  bool any = false;
  for (const std::string_view entry : split(list, ';')) {
    const auto built = Release::read(entry);
    if (!built || !card.capability) continue;
    any = true;
    const bool reaches = contains(entry, "PTX") || built->parts[0] == card.capability->parts[0];
    if (contains(entry, "a") ? built == card.capability : built <= card.capability && reaches)
      return;
  }
  if (any)
    fit.doubts.push_back(
        fmt::format("the image was perhaps not built for {}: its TORCH_CUDA_ARCH_LIST is {}, and "
                    "the card has compute capability {}",
                    card.name(), quote(given), printable(card.device.capability)));
}

}  // namespace

Fit judge_nvidia(const ImageNeeds& image, const Device& device) {
  const auto value = [&](const char* name) {
    const auto found = image.variables.find(name);
    return found != image.variables.end() ? found->second : "";
  };
  Fit fit;
  if (const std::string off = lowercase(value("NVIDIA_DISABLE_REQUIRE"));
      off == "1" || off == "t" || off == "true")
    return fit;
  const Card card{device};
  const auto stated = Release::read(value("CUDA_VERSION"));
  if (const auto cuda = stated ? stated : Release::read(image.found_cuda))
    check_release(cuda->major_minor(), stated.has_value(), value("NVIDIA_REQUIRE_CUDA").empty(),
                  card, fit);
  for (const auto& [name, constraint] : image.variables) {
    if (name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK"))
      check_constraint(name, constraint, card, fit);
  }
  check_built_for(value("TORCH_CUDA_ARCH_LIST"), card, fit);
  if (fit.obstacle) fit.remedy += "; -e NVIDIA_DISABLE_REQUIRE=1 tries it all the same";
  return fit;
}

}  // namespace sortie
