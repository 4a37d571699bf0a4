#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "snapshot/download.hpp"
#include "snapshot/upload.hpp"

// The file systems of images as snapshots, whose entries keep their owners, modes, times and
// extended attributes. Two attributes are Sortie's own:

namespace sortie {

// Files that have the same value are hard links to each other.
constexpr std::string_view link_attribute = "sortie.link";
// A folder that has it hides all that the layers below have there.
constexpr std::string_view opaque_attribute = "sortie.opaque";

std::optional<std::string> attribute_of(const Entry& entry, std::string_view name);
// They stay in order of their names. Without a value it is removed.
void set_attribute(Entry& entry, std::string_view name, std::optional<std::string> value);
// Whether an image may bring it along. Those of overlayfs would change what the layers mean.
bool is_portable_attribute(std::string_view name);

// Lays a snapshot out in an empty folder, with whiteouts as overlayfs has them. An owner that this
// user namespace lacks becomes the caller. Throws Code::unsupported if no whiteout can be made
// there.
void unpack_layer(Download& download, const Digest& snapshot, int folder);

struct LayerCapture {
  Strings left_out;    // paths of mount points, without the first slash
  bool whole = false;  // it is a copy of the whole root, and no upper folder of an overlay
};
// Nothing if there is nothing in it.
std::optional<Ref> capture_layer(Upload& upload, int folder, const LayerCapture& how);

}  // namespace sortie
