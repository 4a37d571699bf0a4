#include "api/image_wire.hpp"

#include <fmt/format.h>

#include "http/message.hpp"

namespace sortie::api {

bool matters_to_registries(std::string_view name) {
  return lowercase(name).ends_with("_proxy") || name == "REGISTRY_AUTH_FILE" ||
         name == "DOCKER_CONFIG" || name == "XDG_RUNTIME_DIR" || name == "XDG_CONFIG_HOME" ||
         name.starts_with("SSL_CERT_");
}

ImageReference parse_new_name(std::string_view text) {
  ImageReference reference = ImageReference::parse(text);
  if (reference.source == ImageReference::Source::registry && !reference.digest && text != no_image)
    return reference;
  throw Error{Code::invalid, fmt::format("{} cannot be the name of a new image", quote(text))}.hint(
      "write NAME, NAME:TAG or HOST/GROUP/NAME:TAG; 'sortie image push' writes an image to a path");
}

std::string image_path(std::string_view image, std::string_view rest) {
  return fmt::format("/images/{}{}", http::percent_encode(image), rest);
}

}  // namespace sortie::api
