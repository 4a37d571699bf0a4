#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/job_spec.hpp"

namespace sortie {

// The images that are meant for a pool or a flavor.
struct ImageChoice {
  std::optional<std::string> image;  // for jobs that name none
  Strings images;
};
BOOST_DESCRIBE_STRUCT(ImageChoice, (), (image, images))

// A named size in a pool.
struct Flavor : ImageChoice {
  std::string name;
  std::string pool;
  std::optional<DeviceRequest> gpus;
  std::optional<Cpus> cpus;
  std::optional<Bytes> memory, shm;
  Credits price;  // for each node and hour
};
BOOST_DESCRIBE_STRUCT(Flavor, (ImageChoice), (name, pool, gpus, cpus, memory, shm, price))

// Fills in what the job leaves open from the flavor that it names, if any. Throws Code::invalid.
void apply_flavor(JobSpec& spec, std::span<const Flavor> flavors);

}  // namespace sortie
