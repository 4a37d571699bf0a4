#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"
#include "base/program.hpp"
#include "core/image.hpp"
#include "server/images/registries.hpp"

namespace sortie {

// Reaches registries and archives of images through the program skopeo. Its failures are thrown as
// Code::registry, or as not_found or forbidden where it says so.
class Skopeo {
 public:
  // `scratch` is a private folder. `tick` is called often, throws to cancel, and returns whether
  // anything has moved.
  Skopeo(const Registries& registries, const Environment& variables, std::string scratch,
         std::function<bool()> tick);

  // The reference at each mirror of its registry, and then itself.
  std::vector<ImageReference> with_mirrors(const ImageReference& reference) const;

  std::string manifest(const ImageReference& reference) const { return inspect(reference, {}); }
  std::string config(const ImageReference& reference) const {
    return inspect(reference, {"--config"});
  }
  // A blob that the layout has already is not fetched.
  void download(const ImageReference& source, const std::string& layout,
                std::string_view architecture) const;
  // Returns the digest that it has there.
  Digest upload(const std::string& layout, const ImageReference& destination) const;

 private:
  std::string inspect(const ImageReference& reference, Strings arguments) const;
  void add_access(Strings& arguments, const ImageReference& reference, std::string_view side) const;
  std::string run(Strings arguments, const ImageReference& about, Duration patience) const;

  const Registries& registries_;
  std::string program_;
  Environment environment_;
  std::string scratch_;
  std::function<bool()> tick_;
};

std::optional<std::string> find_skopeo();
Error no_skopeo();

}  // namespace sortie
