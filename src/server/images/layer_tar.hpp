#pragma once

#include <functional>
#include <string_view>

#include "server/assets/seekable.hpp"
#include "server/images/image_tree.hpp"

namespace sortie {

// Layers as the tar files of the OCI image format.

// It may be compressed. Devices and FIFOs are left out. `step` is called often, and throws to
// cancel.
void apply_layer_tar(Seekable& file, ImageTree& tree, Upload& upload,
                     const std::function<void()>& step);

// The same changes always give the same bytes.
void write_layer_tar(SnapshotReader& reader, const Digest& changes,
                     const std::function<void(std::string_view)>& write);

}  // namespace sortie
