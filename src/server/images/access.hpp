#pragma once

#include <optional>

#include "api/image_wire.hpp"
#include "server/jobs/context.hpp"
#include "server/route.hpp"

namespace sortie {

// Where the server may go for a caller, and with whose credentials: returns the registries'
// settings, and takes from the caller's variables what it must not heed. Throws Code::forbidden.
Registries access_for(const JobContext& jobs, const Caller& caller, const ImageReference& place,
                      bool pushes, const std::optional<api::Login>& login, Environment& variables);

}  // namespace sortie
