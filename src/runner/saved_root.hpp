#pragma once

#include "runner/enclosure.hpp"

namespace sortie {

// Saves what a job changed in its image, for `image commit`: on request, and at its end unless that
// is much and nobody asked. What cannot be saved is told in the result. `progress` may throw to
// cancel.
SavedRoot save_root(const Enclosure& enclosure, api::Client& client, SavedRoot root, bool asked,
                    const Progress& progress = {});

}  // namespace sortie
