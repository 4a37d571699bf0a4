#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/image_wire.hpp"
#include "core/image.hpp"
#include "server/images/image_tree.hpp"
#include "store/store.hpp"

namespace sortie {

// Builds an image's layers in the store, one above another. All that it makes or builds on is kept
// while it lives.
class Assembly {
 public:
  // Throws Code::snapshot_missing if the layers `below` are gone.
  Assembly(Store& store, ProjectId project, std::vector<ImageLayer> below);
  Assembly(const Assembly&) = delete;
  ~Assembly();

  void add_layer(const std::function<void(ImageTree&, Upload&)>& change,
                 std::optional<Digest> blob = {});
  // One that a runner has uploaded.
  void add_changes(const Digest& changes);

  // Gives it the layers, and all that follows from them and from its configuration. Throws
  // Code::invalid.
  Image finish(Image image);

 private:
  Store& store_;
  Uploader uploader_;
  StoreSink sink_;
  Upload upload_;
  std::vector<ImageLayer> layers_;
  std::vector<HeldSnapshot> held_;
  Ref root_;
};

// `base` with a runner's changes above it, if any, and these variables. It is kept while `assembly`
// lives, which started from the base's layers.
Image derive_image(Assembly& assembly, const Image& base, const std::optional<Digest>& changes,
                   const Environment& variables, JobId job, const std::string& setup);

api::ImageSoftware software_of(Store& store, ProjectId project, const ImageContent& image);

}  // namespace sortie
