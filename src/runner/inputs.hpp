#pragma once

#include "runner/workspace.hpp"
#include "sandbox/input_cache.hpp"

namespace sortie {

// A job's datasets and models on this node. Their copies stay while this lives.
struct Inputs {
  std::vector<InputCache::Copy> copies;
  std::vector<Mount> mounts;  // from a copy, or from data in place, to where the job looks for it
};

struct InputSurroundings {
  api::Client& client;
  Progress progress;
  // Says why the job is not starting yet, and pauses for so long. It throws to cancel.
  std::function<void(const Reason&, Duration)> wait;
};

// Takes them from the node's cache, and fetches what that lacks and no other runner is fetching.
Inputs gather_inputs(const api::Ticket& ticket, const api::Assignment& job,
                     const Workspace& workspace, const InputSurroundings& around);

// The same for an image's layers, the topmost first. Throws Code::unsupported if they cannot be
// laid out for an overlay.
std::vector<InputCache::Copy> take_layers(const api::Ticket& ticket, const api::Assignment& job,
                                          const ImageContent& image,
                                          const InputSurroundings& around);

}  // namespace sortie
