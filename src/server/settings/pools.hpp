#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/runner_protocol.hpp"
#include "base/yaml.hpp"
#include "core/flavor.hpp"
#include "server/images/registries.hpp"

namespace sortie {

// The pools, flavors and registries of server.yaml. `file` names it in errors.

struct PoolConfig : ImageChoice {
  std::string name = "local";
  std::string type = "local";
  std::optional<Cpus> cpus;
  std::optional<Bytes> memory;
  std::optional<Bytes> cache;  // for images, datasets and models
  Environment env;             // added to its jobs', its setups' and its pulls'
  std::optional<std::vector<Device>> devices;
  api::MachineSettings machine;
  std::optional<bool> preemption;        // by default on a team's server
  std::optional<Duration> idle_timeout;  // after which a job whose devices do nothing is warned
  Duration idle_grace = 10min;           // and then stopped
};

PoolConfig read_pool(const Yaml& map, const std::string& file);
// Its pool is one of these, by default the first.
Flavor read_flavor(const Yaml& map, const std::string& file, std::span<const PoolConfig> pools);
void read_registry(const Yaml& map, const std::string& file, Registries& registries);

}  // namespace sortie
