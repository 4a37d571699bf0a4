#include "core/flavor.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sortie {

void apply_flavor(JobSpec& spec, std::span<const Flavor> flavors) {
  if (spec.flavor.empty()) return;
  const auto flavor = std::ranges::find(flavors, spec.flavor, &Flavor::name);
  if (flavor == flavors.end()) {
    Strings names;
    for (const Flavor& each : flavors) names.push_back(each.name);
    throw Error{Code::invalid, fmt::format("there is no flavor {}", quote(spec.flavor))}.hint(
        names.empty() ? "this server has none: give --gpus, --cpus and --memory"
                      : "this server has: " + join_some(names, 20));
  }
  if (!spec.pool.empty() && spec.pool != flavor->pool) {
    throw Error{Code::invalid,
                fmt::format("the flavor {} belongs to the pool {}, not to {}", quote(spec.flavor),
                            quote(flavor->pool), quote(spec.pool))}
        .hint("leave out --pool");
  }
  spec.pool = flavor->pool;
  if (!spec.gpus) spec.gpus = flavor->gpus.value_or(DeviceRequest{});
  if (!spec.cpus) spec.cpus = flavor->cpus;
  if (!spec.memory) spec.memory = flavor->memory;
  if (!spec.shm) spec.shm = flavor->shm;
  if (!spec.image && !spec.rerun_of) spec.image = flavor->image;
}

}  // namespace sortie
