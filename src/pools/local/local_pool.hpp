#pragma once

#include <memory>

#include "api/home.hpp"
#include "api/runner_protocol.hpp"
#include "pools/pool.hpp"

namespace sortie {

struct LocalPoolSettings {
  api::Home home;
  std::string folder;        // of this pool of this server alone
  std::optional<Cpus> cpus;  // default: what the machine has
  std::optional<Bytes> memory;
  std::optional<Bytes> cache;                  // default: half of the disk
  std::optional<std::vector<Device>> devices;  // default: those that it finds
  api::MachineSettings machine;
};

// Runs jobs on the server's own machine. It adopts the runners that an earlier server left.
std::unique_ptr<Pool> local_pool(LocalPoolSettings settings);

}  // namespace sortie
