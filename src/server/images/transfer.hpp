#pragma once

#include <string>

#include "api/image_wire.hpp"
#include "core/upkeep.hpp"
#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// Images from and to registries, layouts and archives. A pull that was cut off keeps the layers
// that it had downloaded whole, and a layer that the store has above the same ones is not
// downloaded.

api::NamedImage pull_image(const JobContext& jobs, const Caller& caller, api::Pull request,
                           const Tell& tell);

api::Pushed push_image(const JobContext& jobs, const Caller& caller, const std::string& image,
                       api::Push request, const Tell& tell);

// Removes what pulls and pushes have left that were cut off so long ago.
void tidy_transfers(const JobContext& jobs, Duration age);

}  // namespace sortie
