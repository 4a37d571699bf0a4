#include "runner/inputs.hpp"

#include "api/transfer.hpp"
#include "base/enums.hpp"
#include "base/files.hpp"
#include "snapshot/layer.hpp"
#include "snapshot/unpack.hpp"

namespace sortie {
namespace {

using State = InputCache::Copy::State;

// A copy that is spoiled as often as this is being written to right now.
constexpr int most_spoiled = 5;

struct Wanted {
  std::string what;  // such as "the dataset mnist@1"
  Input input;
  std::string target;  // empty for a layer
};

void fetch(JobId job, const Wanted& wanted, int folder, const InputSurroundings& around) {
  const bool layer = wanted.target.empty();
  around.wait(
      layer ? Reason{"fetching_image",
                     "its image is being unpacked, which is done once on each node", ""}
            : Reason{"fetching_input",
                     fmt::format("it is fetching {} ({})", wanted.what, to_text(wanted.input.size)),
                     ""},
      0s);
  const Digest snapshot = wanted.input.snapshot.value();
  api::RemoteSource source{around.client, job, snapshot};
  Download download{source, around.progress};
  if (layer) return unpack_layer(download, snapshot, folder);
  const Entry root = download.find(snapshot, "");
  unpack(download, {"", &root}, folder, "", Clearing::allowed, around.progress);
}

// The owners of a layer's files mean what they should only under the same mapping of ids.
std::string layer_form() {
  return Digest::of({read_file("/proc/self/uid_map").value_or(""),
                     read_file("/proc/self/gid_map").value_or("")})
      .str();
}

// False if it is spoiled.
bool make_ready(JobId job, const Wanted& wanted, const InputCache::Copy& copy,
                const InputSurroundings& around) {
  const auto fill = [&](int folder) { fetch(job, wanted, folder, around); };
  for (Backoff pause{5ms, 200ms};;) {
    try {
      const State state =
          wanted.target.empty() ? copy.prepare_layer(layer_form(), fill) : copy.prepare(fill);
      if (state != State::busy) return state == State::ready;
    } catch (const Error& error) {
      throw error.at(wanted.what);
    }
    around.wait({"waiting_for_input", fmt::format("another job is fetching {}", wanted.what), ""},
                pause.next());
  }
}

Mount in_place(const Wanted& wanted) {
  const std::string& path = wanted.input.path.value();
  if (!exists(path))
    throw system_error("find", path)
        .at(wanted.what)
        .hint("it was added in place: put it back, or mount its disk");
  return {path, is_folder(path) ? wanted.target : join_path(wanted.target, base_name(path))};
}

std::vector<InputCache::Copy> take_copies(const api::Ticket& ticket, const api::Assignment& job,
                                          const std::vector<Wanted>& stored,
                                          const InputSurroundings& around) {
  std::vector<InputCache::Wish> wishes;
  for (const Wanted& wanted : stored)
    wishes.push_back({job.owner.project, wanted.input.snapshot.value(), footprint_of(wanted.input),
                      wanted.target.empty() ? layer_form() : ""});
  const InputCache cache{NodeFolder{ticket.node_folder}.inputs()};
  Backoff pause{20ms, 1s};
  for (int spoiled = 0; spoiled < most_spoiled;) {
    auto copies = cache.reserve(wishes, job.cache_size);
    if (!copies) {
      around.wait({"waiting_for_cache",
                   fmt::format("the images, datasets and models of running jobs leave too little "
                               "of the node's cache of {}",
                               to_text(job.cache_size)),
                   "raise the pool's 'cache' in server.yaml"},
                  pause.next());
      continue;
    }
    size_t ready = 0;
    while (ready < stored.size() && make_ready(ticket.job, stored[ready], (*copies)[ready], around))
      ++ready;
    if (ready == stored.size()) return std::move(*copies);
    ++spoiled;
  }
  throw Error{Code::conflict,
              "something keeps writing to the node's copies of its datasets and models"}
      .hint("stop that, and run it again");
}

}  // namespace

Inputs gather_inputs(const api::Ticket& ticket, const api::Assignment& job,
                     const Workspace& workspace, const InputSurroundings& around) {
  Inputs inputs;
  std::vector<Wanted> stored;
  for (const AssetKind kind : asset_kinds) {
    for (const Input& input : job.spec.inputs(kind)) {
      const Wanted wanted{fmt::format("the {} {}", name_of(kind), to_text(input)), input,
                          join_path(workspace.input_folder(kind), input.name)};
      input.snapshot ? stored.push_back(wanted) : inputs.mounts.push_back(in_place(wanted));
    }
  }
  if (stored.empty()) return inputs;
  inputs.copies = take_copies(ticket, job, stored, around);
  for (size_t i = 0; i < stored.size(); ++i)
    inputs.mounts.push_back({inputs.copies[i].path(), stored[i].target});
  return inputs;
}

std::vector<InputCache::Copy> take_layers(const api::Ticket& ticket, const api::Assignment& job,
                                          const ImageContent& image,
                                          const InputSurroundings& around) {
  std::vector<Wanted> layers;
  for (const Input& layer : layers_to_mount(image)) layers.push_back({"its image", layer});
  return take_copies(ticket, job, layers, around);
}

}  // namespace sortie
