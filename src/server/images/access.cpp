#include "server/images/access.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "server/jobs/isolation.hpp"

namespace sortie {
namespace {

// The server follows the links in a layout, so no job may be able to have put any there.
void check_path(const TeamSettings& team, const std::string& path) {
  std::vector<Mount> folders = confinement_of(team, {}).allowed;
  const std::string real = allowed_path(folders, path, false);
  std::ranges::copy(team.isolation.shared, std::back_inserter(folders));
  if (std::ranges::none_of(folders, [&](const Mount& folder) {
        const std::string source = real_path(folder.source).value_or(folder.source);
        return folder.writable && (path_within(source, path) || path_within(source, real) ||
                                   path_within(real, source));
      }))
    return;
  throw Error{Code::forbidden,
              fmt::format("{} lies in a folder that jobs may write, from which no image is read",
                          quote(path))}
      .hint("push it to a registry, or ask an administrator to move it");
}

// The server would otherwise knock at any port of its own machine or network for them.
void check_registry(const Registries& known, const std::string& registry) {
  const http::Url url = http::Url::parse(registry);
  const bool by_number =
      contains(url.host, ":") ||
      isdigit(static_cast<unsigned char>(url.host.at(url.host.rfind('.') + 1))) != 0;
  if (known.contains(registry) ||
      (url.port == 443 && !by_number && !url.host.ends_with("localhost")))
    return;
  throw Error{Code::forbidden,
              fmt::format("this server does not reach the registry {} for you", registry)}
      .hint("an administrator can list it under 'registries' in server.yaml");
}

}  // namespace

Registries access_for(const JobContext& jobs, const Caller& caller, const ImageReference& place,
                      bool pushes, const std::optional<api::Login>& login, Environment& variables) {
  Registries registries = jobs.registries;
  const bool remote = place.source == ImageReference::Source::registry;
  if (jobs.team.on && !caller.address.empty()) variables.clear();
  if (jobs.team.on && !caller.admin) {
    if (!remote && pushes)
      throw Error{Code::forbidden,
                  "only an administrator may have an image written on the server's machine"}
          .hint("push it to a registry");
    remote ? check_registry(registries, place.registry()) : check_path(jobs.team, place.place);
    // The logins of the server's own Unix user are not theirs, and those in its settings serve only
    // pulls.
    variables = {{"REGISTRY_AUTH_FILE", "/nonexistent/auth.json"},
                 {"DOCKER_CONFIG", "/nonexistent"},
                 {"XDG_CONFIG_HOME", "/nonexistent"}};
    for (auto& [host, registry] : registries) {
      if (pushes) registry.username = registry.password = "";
    }
  }
  if (login && remote) {
    Registry& registry = registries[place.registry()];
    registry.username = login->username;
    registry.password = login->password;
  }
  return registries;
}

}  // namespace sortie
