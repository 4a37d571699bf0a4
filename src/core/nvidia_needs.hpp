#pragma once

#include "core/preflight.hpp"

namespace sortie {

// An image's NVIDIA_REQUIRE_* constraints, its CUDA release and the architectures that it was built
// for, against an NVIDIA card.
Fit judge_nvidia(const ImageNeeds& image, const Device& device);

}  // namespace sortie
