#pragma once

#include "api/image_wire.hpp"
#include "server/images/image_tree.hpp"

namespace sortie {

// Reads it from the records of dpkg, conda and pip, from the names of libraries, and from the
// image's variables.
api::ImageSoftware find_software(ImageTree& tree, const ImageContent& image);

}  // namespace sortie
