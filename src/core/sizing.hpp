#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/flavor.hpp"
#include "core/schedule.hpp"

namespace sortie {

// The size and the price of a job on a server that many share.

struct PoolSize {
  std::string name;
  Resources capacity;
  std::vector<Device> devices;
};

// Gives a job that is silent its share: of CPUs as it has of the devices, or else one, and of
// memory likewise.
void give_share(JobSpec& spec, const PoolSize& pool);

// Where the pool has flavors, the job has to lie within its own, or else gets the cheapest that
// covers it. Throws Code::invalid or Code::never_fits.
void price_job(JobSpec& spec, std::span<const Flavor> flavors, const PoolSize& pool);

}  // namespace sortie
