#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/release.hpp"

// NVIDIA's tables of drivers, CUDA releases and cards.

namespace sortie {

// The newest CUDA that was released with that driver or an older one.
std::optional<Release> cuda_of_driver(const Release& driver);
// The driver that was released with that CUDA.
std::optional<Release> driver_of_cuda(const Release& cuda);
// The oldest driver on which most programs of that CUDA's major release run.
std::optional<Release> oldest_driver_for(const Release& cuda);
// The first CUDA that builds for cards of that compute capability.
Release first_cuda_for(const Release& capability);
// The lowest compute capability that this CUDA still builds for.
Release oldest_capability_for(const Release& cuda);

// From a card's name, for old drivers and declared devices. Empty if the name is not known.
std::string capability_of_model(std::string_view model);
std::string brand_of_model(std::string_view model);

}  // namespace sortie
