#include "server/jobs/placement.hpp"

#include <fmt/format.h>

#include "core/flavor.hpp"
#include "core/preflight.hpp"
#include "server/clusters/clouds.hpp"

namespace sortie {

const ConfiguredPool& choose_pool(const JobContext& jobs, const std::string& name) {
  if (name.empty()) return jobs.pools.front();
  if (const ConfiguredPool* pool = jobs.find_pool(name)) return *pool;
  Strings names;
  for (const ConfiguredPool& each : jobs.pools) names.push_back(each.config.name);
  throw Error{Code::invalid, fmt::format("there is no pool {}", quote(name))}.hint(
      fmt::format("this server has: {}", join(names, ", ")));
}

const ConfiguredPool& settle_place(const JobContext& jobs, JobSpec& spec) {
  lead_to_cloud(jobs, spec);
  apply_flavor(spec, jobs.flavors);
  const ConfiguredPool& place = choose_pool(jobs, spec.pool);
  spec.pool = place.config.name;
  if (!spec.image && !spec.rerun_of) spec.image = place.config.image;
  if (spec.image == no_image) spec.image.reset();
  return place;
}

ImageNeeds with_overrides(ImageNeeds needs, const Environment& variables) {
  for (const auto& [name, value] : requirements_in(variables)) needs.variables[name] = value;
  return needs;
}

Strings check_needs_in_pool(const ConfiguredPool& pool, const JobSpec& spec,
                            const ImageNeeds& needs) {
  check_architecture(needs, pool.pool->architecture(), pool.config.name);
  if (pool.pool->is_engine()) return {};
  // Nobody misses a device for a TensorBoard.
  auto gpus = spec.kind == JobKind::tensorboard ? spec.gpus.value_or(DeviceRequest{}) : spec.gpus;
  if (gpus) gpus->count = spec.all_gpus();
  return check_devices(gpus, needs, pool.pool->survey(), pool.config.name);
}

}  // namespace sortie
