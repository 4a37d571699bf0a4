#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/process.hpp"
#include "core/device.hpp"

// Holding what an image needs against what a pool has.

namespace sortie {

// What an image says, or shows, of the hardware that it needs.
struct ImageNeeds {
  std::string architecture;  // "amd64"
  Environment variables;     // NVIDIA_REQUIRE_*, CUDA_VERSION and the like
  std::string found_cuda;    // the release that its files belong to, which is only a hint
  bool made_here = false;    // so no registry has it
};
BOOST_DESCRIBE_STRUCT(ImageNeeds, (), (architecture, variables, found_cuda, made_here))

// Those of an image's or a job's variables that say what it needs.
Environment requirements_in(const Environment& environment);

struct Fit {
  std::optional<std::string> obstacle;  // with both numbers
  std::string remedy;
  Strings doubts;
};
Fit judge_fit(const ImageNeeds& image, const Device& device);

// The devices that a job may get. Where the image was made for one vendor and the request leaves
// the choice, only that vendor's.
DeviceSet eligible_devices(const DeviceRequest& request, const ImageNeeds& image,
                           std::span<const Device> devices);
// Whether so many of one vendor are among them.
bool has_enough(const DeviceSet& among, std::span<const Device> devices, Gpus count);

// What uname calls a processor, as images do.
std::string image_architecture(std::string_view machine);
// Throws Code::never_fits.
void check_architecture(const ImageNeeds& image, std::string_view architecture,
                        std::string_view pool);
// How the warning starts that a job gets while they are not known.
constexpr std::string_view unchecked_devices = "its devices could not be checked";

// Throws Code::never_fits unless the pool has devices on which the job can run. Returns warnings.
Strings check_devices(const std::optional<DeviceRequest>& request, const ImageNeeds& image,
                      const Survey& survey, std::string_view pool);

}  // namespace sortie
