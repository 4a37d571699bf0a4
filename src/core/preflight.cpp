#include "core/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "core/cuda.hpp"
#include "core/nvidia_needs.hpp"

namespace sortie {
namespace {

struct Sign {
  std::string_view variable, vendor;
};
constexpr auto signs = std::to_array<Sign>({{"COREX_VERSION", "iluvatar"},
                                            {"ROCM_VERSION", "amd"},
                                            {"PYTORCH_ROCM_ARCH", "amd"},
                                            {"ASCEND_TOOLKIT_HOME", "ascend"},
                                            {"NEUWARE_HOME", "cambricon"},
                                            {"NVIDIA_REQUIRE_CUDA", "nvidia"},
                                            {"CUDA_VERSION", "nvidia"}});

const Sign* sign_in(const ImageNeeds& image) {
  for (const Sign& sign : signs) {
    if (image.variables.contains(std::string{sign.variable})) return &sign;
  }
  return nullptr;
}

DeviceSet candidates(const DeviceRequest& request, const ImageNeeds& image,
                     std::span<const Device> devices) {
  const Sign* sign = sign_in(image);
  const std::string_view vendor = sign != nullptr            ? sign->vendor
                                  : image.found_cuda.empty() ? ""
                                                             : "nvidia";
  DeviceSet named, own;
  for (size_t i = 0; i < devices.size(); ++i) {
    named[i] = is_named(devices[i], request.model);
    own[i] = named[i] && devices[i].vendor == vendor;
  }
  return own.any() ? own : named;
}

Error too_few(const DeviceRequest& request, const Survey& survey, std::string_view pool) {
  const std::vector<Device> devices = survey.devices();
  std::string message = fmt::format("the job asks for {}, and the pool {} has {}", to_text(request),
                                    quote(pool), inventory_text(devices));
  const auto named = std::ranges::count_if(
      devices, [&](const Device& device) { return is_named(device, request.model); });
  if (named * Gpus::scale >= request.count.count)
    message += "; a job's devices are of one vendor, which its image must suit";
  for (const VendorProblem& problem : survey.problems) message += "; " + problem.message;
  return Error{Code::never_fits, message}.hint(
      devices.empty() || !survey.problems.empty()
          ? "'sortie doctor' looks for the cause; devices can also be declared in server.yaml"
          : "'sortie devices' lists them");
}

}  // namespace

Environment requirements_in(const Environment& environment) {
  Environment kept = environment;
  std::erase_if(kept, [](const auto& entry) {
    const std::string& name = entry.first;
    return !name.starts_with("NVIDIA_REQUIRE_") && name != "NVIDIA_DISABLE_REQUIRE" &&
           name != "TORCH_CUDA_ARCH_LIST" && std::ranges::count(signs, name, &Sign::variable) == 0;
  });
  return kept;
}

Fit judge_fit(const ImageNeeds& image, const Device& device) {
  Fit fit = device.vendor == "nvidia" ? judge_nvidia(image, device) : Fit{};
  const Sign* sign = sign_in(image);
  // Iluvatar's own images set CUDA_VERSION too.
  if (sign != nullptr && sign->vendor != device.vendor &&
      (device.vendor != "iluvatar" || sign->variable != "CUDA_VERSION")) {
    fit.doubts.push_back(
        fmt::format("the image seems made for {} devices, as it sets {}, and the {} is from {}",
                    sign->vendor, sign->variable, printable(device.model), device.vendor));
  }
  return fit;
}

DeviceSet eligible_devices(const DeviceRequest& request, const ImageNeeds& image,
                           std::span<const Device> devices) {
  DeviceSet eligible = candidates(request, image, devices);
  for (size_t i = 0; i < devices.size(); ++i)
    eligible[i] = eligible[i] && !judge_fit(image, devices[i]).obstacle;
  return eligible;
}

bool has_enough(const DeviceSet& among, std::span<const Device> devices, Gpus count) {
  std::map<std::string_view, Gpus> totals;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (among[i] && (totals[devices[i].vendor] += one_gpu) >= count) return true;
  }
  return false;
}

std::string image_architecture(std::string_view machine) {
  if (machine == "x86_64") return "amd64";
  if (machine == "aarch64") return "arm64";
  return machine == "loongarch64" ? "loong64" : std::string{machine};
}

void check_architecture(const ImageNeeds& image, std::string_view architecture,
                        std::string_view pool) {
  if (image.architecture.empty() || image_architecture(image.architecture) == architecture) return;
  throw Error{Code::never_fits,
              fmt::format("the image is built for {} processors, and the pool {} has {}",
                          printable(image.architecture), quote(pool), architecture)}
      .hint(fmt::format("take the image's {} build", architecture));
}

Strings check_devices(const std::optional<DeviceRequest>& request, const ImageNeeds& image,
                      const Survey& survey, std::string_view pool) {
  const std::vector<Device> devices = survey.devices();
  if (!request && (!devices.empty() || !survey.pending.empty())) {
    return {fmt::format(
        "the job gets no accelerator, though the pool has {}; ask with --gpus N, or say --gpus 0",
        devices.empty() ? "the software of " + join(survey.pending, " and ")
                        : inventory_text(devices))};
  }
  if (!request || request->count.count == 0) return {};

  const DeviceSet named = candidates(*request, image, devices);
  const DeviceSet eligible = eligible_devices(*request, image, devices);
  const bool possible = has_enough(eligible, devices, request->count);
  if (!possible && !survey.pending.empty()) {
    return {fmt::format("{}, since the tools of {} have not answered yet", unchecked_devices,
                        join(survey.pending, " and "))};
  }
  if (!has_enough(named, devices, request->count)) throw too_few(*request, survey, pool);

  std::set<std::string> warnings;
  for (size_t i = 0; i < devices.size(); ++i) {
    const Fit fit = named[i] ? judge_fit(image, devices[i]) : Fit{};
    if (fit.obstacle && !possible) throw Error{Code::never_fits, *fit.obstacle}.hint(fit.remedy);
    if (!fit.obstacle) warnings.insert(fit.doubts.begin(), fit.doubts.end());
  }
  if (request->is_share())
    warnings.insert(
        fmt::format("{} is a share by agreement, and is not enforced: each job on that device can "
                    "use all of it",
                    to_text(*request)));
  return {warnings.begin(), warnings.end()};
}

}  // namespace sortie
