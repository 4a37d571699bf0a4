#include "core/cuda.hpp"

#include <algorithm>
#include <array>
#include <functional>

#include "core/device.hpp"

namespace sortie {
namespace {

constexpr Release at(int64_t major, int64_t minor = 0, int64_t patch = 0) {
  return {{major, minor, patch}};
}

struct Toolkit {
  Release cuda, driver;
};
constexpr auto toolkits = std::to_array<Toolkit>(
    {{at(9, 0), at(384, 81)},      {at(9, 1), at(390, 46)},      {at(9, 2), at(396, 26)},
     {at(10, 0), at(410, 48)},     {at(10, 1), at(418, 39)},     {at(10, 2), at(440, 33)},
     {at(11, 0), at(450, 51, 5)},  {at(11, 1), at(455, 23)},     {at(11, 2), at(460, 27, 3)},
     {at(11, 3), at(465, 19, 1)},  {at(11, 4), at(470, 42, 1)},  {at(11, 5), at(495, 29, 5)},
     {at(11, 6), at(510, 39, 1)},  {at(11, 7), at(515, 43, 4)},  {at(11, 8), at(520, 61, 5)},
     {at(12, 0), at(525, 60, 13)}, {at(12, 1), at(530, 30, 2)},  {at(12, 2), at(535, 54, 3)},
     {at(12, 3), at(545, 23, 6)},  {at(12, 4), at(550, 54, 14)}, {at(12, 5), at(555, 42, 2)},
     {at(12, 6), at(560, 28, 3)},  {at(12, 8), at(570, 26)},     {at(12, 9), at(575, 51, 3)},
     {at(13, 0), at(580, 65, 6)},  {at(13, 1), at(590, 44, 1)}});

struct Generation {
  std::string_view capability;
  Release first_cuda;
  std::string_view cards;
};
constexpr auto generations =
    std::to_array<Generation>({{"3.5", at(5), "K40"},
                               {"3.7", at(6), "K80"},
                               {"5.2", at(6, 5), "M40 M60"},
                               {"6.0", at(8), "P100"},
                               {"6.1", at(8), "P4 P40 1060 1070 1080"},
                               {"7.0", at(9), "V100 V100S"},
                               {"7.5", at(10), "T4 2060 2070 2080"},
                               {"8.0", at(11), "A100 A800 A30"},
                               {"8.6", at(11, 1), "A10 A10G A40 A5000 A6000 3060 3070 3080 3090"},
                               {"8.9", at(11, 8), "L4 L20 L40 L40S 4060 4070 4080 4090"},
                               {"9.0", at(11, 8), "H100 H200 H800 H20"},
                               {"10.0", at(12, 8), "B200 GB200"},
                               {"10.3", at(12, 9), "B300"},
                               {"11.0", at(13), "Thor"},
                               {"12.0", at(12, 8), "5070 5080 5090"},
                               {"12.1", at(12, 9), "GB10"}});

}  // namespace

std::optional<Release> cuda_of_driver(const Release& driver) {
  std::optional<Release> newest;
  for (const Toolkit& toolkit : toolkits) {
    // A driver's branch decides, so that "535" counts as "535.54.03" does.
    if (toolkit.driver.parts[0] <= driver.parts[0]) newest = toolkit.cuda;
  }
  return newest;
}

std::optional<Release> driver_of_cuda(const Release& cuda) {
  const auto* found = std::ranges::lower_bound(toolkits, cuda.major_minor(), {}, &Toolkit::cuda);
  return found != toolkits.end() && cuda >= toolkits.front().cuda ? std::optional{found->driver}
                                                                  : std::nullopt;
}

std::optional<Release> oldest_driver_for(const Release& cuda) {
  if (cuda.parts[0] == 11) return at(450, 80, 2);
  if (cuda.parts[0] == 12) return at(525);
  return cuda.parts[0] == 13 ? at(580) : driver_of_cuda(cuda);
}

Release first_cuda_for(const Release& capability) {
  Release first;
  for (const Generation& generation : generations) {
    const Release own = Release::read(generation.capability).value();
    // Code for X.0 runs on every X.y.
    if (own <= capability && own.parts[1] == 0) first = generation.first_cuda;
  }
  return first;
}

Release oldest_capability_for(const Release& cuda) {
  if (cuda >= at(13)) return at(7, 5);
  return cuda >= at(12) ? at(5) : Release{};
}

std::string capability_of_model(std::string_view model) {
  const Device device{.model = std::string{model}};
  for (const Generation& generation : generations) {
    if (std::ranges::any_of(split(generation.cards, ' '), std::bind_front(is_named, device)))
      return std::string{generation.capability};
  }
  return "";
}

std::string brand_of_model(std::string_view model) {
  const std::string name = lowercase(model);
  for (const char* brand : {"geforce", "titan", "quadro", "tesla"}) {
    if (contains(name, brand)) return brand;
  }
  const Device device{.model = name};
  if (std::ranges::any_of(split("K40 K80 M40 M60 P4 P40 P100 V100 V100S", ' '),
                          std::bind_front(is_named, device)))
    return "tesla";
  return contains(name, "gtx") || is_named(device, "2080") || is_named(device, "3090") ||
                 is_named(device, "4090")
             ? "geforce"
             : "";
}

}  // namespace sortie
