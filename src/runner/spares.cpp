#include "runner/spares.hpp"

#include <algorithm>
#include <cstdio>

#include "base/files.hpp"
#include "sandbox/namespaces.hpp"

namespace sortie {
namespace {

constexpr size_t most_spares = 8;

// A spare's name is its time, so that names sort by age, then a random part, then this key. What a
// job leaves in an image may belong to ids that one without cannot touch.
std::string key_of(const api::Assignment& job) {
  return fmt::format(".{}.{}.{}", job.owner.user.count, job.owner.project.count,
                     Digest::of({job.spec.code ? job.spec.folder : "", job.contained() ? "\n" : "",
                                 job.confinement ? job.confinement->user : ""})
                         .str()
                         .substr(0, 16));
}

bool move(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return true;
  return errno == ENOENT && make_folders(std::string{parent_of(to)}) &&
         rename(from.c_str(), to.c_str()) == 0;
}

// Each is first taken over like any spare. Should this runner die, it goes with its job's folder.
void trim_spares(const NodeFolder& node, size_t kept, const std::string& place) {
  const Strings names = list_folder(node.spares());
  for (size_t i = 0; i + kept < names.size(); ++i) {
    if (move(join_path(node.spares(), names[i]), place)) remove_owned_tree(place);
  }
}

}  // namespace

void take_spare(const NodeFolder& node, const api::Assignment& job, const std::string& place) {
  const std::string key = key_of(job);
  Strings names = list_folder(node.spares());
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (name.ends_with(key) && move(join_path(node.spares(), name), place)) return;
  }
}

void leave_spare(const NodeFolder& node, const api::Assignment& job, const std::string& place) {
  const std::string name =
      fmt::format("{:017}.{}{}", now().time_since_epoch().count(), random_hex(4), key_of(job));
  if (!move(place, join_path(node.spares(), name))) return remove_tree(place);
  trim_spares(node, most_spares, place);
}

void drop_spares(const NodeFolder& node, const std::string& place) { trim_spares(node, 0, place); }

}  // namespace sortie
