#include "server/jobs/isolation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/files.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {

Confinement confinement_of(const TeamSettings& team, const User& user) {
  const Isolation& isolation = team.isolation;
  Confinement confinement{isolation.system, isolation.hidden, {},
                          isolation.allow,  user.name,        "/home/" + user.name};
  if (user.unix_user) {
    confinement.user = user.unix_user->name;
    confinement.own = isolation.shared;
    if (const std::string& home = user.unix_user->home; home.starts_with('/') && home != "/")
      confinement.own.push_back({home, confinement.home = home, true});
    std::erase_if(confinement.own, [](const Mount& mount) { return !exists(mount.source); });
    std::ranges::copy(confinement.own, std::back_inserter(confinement.allowed));
  }
  for (Mount& mount : confinement.allowed)
    mount.source = real_path(mount.source).value_or(mount.source);
  return confinement;
}

std::optional<HostUser> host_user_of(const TeamSettings& team, const User& user) {
  if (geteuid() != 0 || !in_first_user_namespace()) return std::nullopt;
  const uint32_t first = team.isolation.ids;
  HostUser host{first, first, first, team.isolation.groups};
  if (!user.unix_user) return host;
  host.uid = user.unix_user->uid;
  host.gid = user.unix_user->gid;
  std::ranges::copy(user.unix_user->groups, std::back_inserter(host.groups));
  return host;
}

std::string allowed_path(std::span<const Mount> allowed, const std::string& path, bool writable) {
  const auto real = real_path(path);
  const bool named = std::ranges::any_of(allowed, [&](const Mount& each) {
    return path_within(each.target, path) || path_within(each.source, path);
  });
  if (named && real && allowance_for(allowed, *real, writable) != nullptr) return *real;
  Strings names;
  for (const Mount& each : allowed) names.push_back(each.target + (each.writable ? ":rw" : ""));
  throw Error{Code::forbidden,
              fmt::format("{} is not there, or is not among what this server lets you {}",
                          quote(path), writable ? "write to" : "read")}
      .hint(names.empty()
                ? "add the files as a dataset, or ask an administrator to allow the folder"
                : "it allows " + join_some(names, 10));
}

void confine_paths(const Confinement& confinement, JobSpec& spec) {
  const auto check = [&](const std::string& path, bool writable) {
    std::string real = allowed_path(confinement.allowed, path, writable);
    for (const std::string& own : confinement.hidden) {
      if (path_within(own, real) || path_within(real, own))
        throw Error{Code::forbidden, fmt::format("{} holds the server's own files", quote(path))}
            .hint("name a folder beside them");
    }
    return real;
  };
  for (Mount& mount : spec.mounts) mount.source = check(mount.source, mount.writable);
  if (spec.here) spec.folder = check(spec.folder, true);
  for (const AssetKind kind : asset_kinds) {
    for (const Input& input : spec.inputs(kind)) {
      if (input.path) check(*input.path, false);
    }
  }
}

}  // namespace sortie
