#pragma once

#include <optional>
#include <string>

#include "api/image_wire.hpp"
#include "db/images.hpp"

namespace sortie {

// Which image a name stands for.

struct FoundImage {
  db::ImageRow row;
  std::string name;  // by which it was found; empty for a digest alone

  // NAME@sha256:HEX
  std::string pinned() const;
};

// By a name, a name with a digest, or the start of a digest. With `current`, not one that was read
// from a file which has changed since.
std::optional<FoundImage> look_up_image(db::Session& session, ProjectId project,
                                        const std::string& text, bool current = false);
// Throws Code::not_found.
FoundImage get_image(db::Session& session, ProjectId project, const std::string& text);

// What shows that a layout or an archive has changed; empty for a registry, or if it is gone.
std::string stamp_of(const ImageReference& reference);

api::ImageInfo describe_image(db::Session& session, const db::ImageRow& row);

// Adds the image if need be, and lets the name stand for it.
api::NamedImage name_image(db::Transaction& transaction, ProjectId project, const Image& image,
                           const ImageReference& name, const std::string& stamp = {});

// Only that name, if the image has others. Throws Code::conflict while a job needs the image.
void remove_image(db::Transaction& transaction, ProjectId project, const std::string& text);

}  // namespace sortie
