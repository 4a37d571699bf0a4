#include "cli/images.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "cli/operations.hpp"
#include "cli/prompt.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {

std::string locate_image(const std::string& text, const std::string& other_folder) {
  ImageReference reference = as_usage("", [&] { return ImageReference::parse(text); });
  if (reference.source == ImageReference::Source::registry) return text;
  std::string& path = reference.place;
  if (path.starts_with("~/")) path = join_path(variable("HOME").value_or(""), path.substr(2));
  if (!path.starts_with('/'))
    path = join_path(exists(path) || other_folder.empty() ? current_folder() : other_folder, path);
  path = normal_path(path);
  if (contains(path, ":"))
    throw Error{Code::usage,
                fmt::format("the path {} has a colon, which would be read as the start of a tag",
                            quote(path))}
        .hint("move the image, or link to it from another folder");
  return reference.str();
}

std::optional<api::Login> registry_login(const Arguments& arguments) {
  const auto name = arguments.value("--username");
  return name ? std::optional{api::Login{*name, ask_secretly("Password")}} : std::nullopt;
}

Environment registry_variables(Session& session) {
  Environment variables = session.remote() ? Environment{} : own_environment();
  std::erase_if(variables,
                [](const auto& entry) { return !api::matters_to_registries(entry.first); });
  for (auto& [name, value] : variables) {
    if (!lowercase(name).ends_with("_proxy") && !value.empty() && !value.starts_with('/'))
      value = join_path(current_folder(), value);
  }
  return variables;
}

api::NamedImage pull_image(Session& session, api::Pull request) {
  request.environment = registry_variables(session);
  if (request.job)
    notice(request.job->image ? "pulling " + brief_image(*request.job->image)
                              : "pulling the default image");
  const auto image = follow_operation<api::NamedImage>(session, "/pulls", to_json(request));
  for (const std::string& each : image.notices) notice(each);
  return image;
}

std::string image_text(const api::NamedImage& image) {
  return fmt::format("{}, {}", brief_image(image.name), to_text(image.size));
}

std::string brief_digest(std::string_view digest) {
  return std::string{digest.substr(digest.find(':') + 1, 12)};
}

}  // namespace sortie::cli
