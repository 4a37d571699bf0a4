#include "sandbox/host_user.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace sortie {
namespace {

struct Range {
  uint64_t inside, outside, count;
};

std::vector<Range> all_ids(uint32_t own, uint32_t first) {
  std::vector<Range> all{{0, own, 1}, {1, first + uint64_t{1}, ids_in_container - 1}};
  std::vector<Range> taken = all;
  std::ranges::sort(taken, {}, &Range::outside);
  taken.push_back({0, UINT32_MAX, 0});
  uint64_t inside = ids_in_container, outside = 0;
  for (const Range& next : taken) {
    if (next.outside > outside) all.push_back({inside, outside, next.outside - outside});
    inside += next.outside - std::min(outside, next.outside);
    outside = next.outside + next.count;
  }
  return all;
}

std::string to_text(std::span<const Range> all) {
  std::string text;
  for (const Range& range : all)
    text += fmt::format("{} {} {}\n", range.inside, range.outside, range.count);
  return text;
}

}  // namespace

void become_host_user(const HostUser& user) {
  const std::string users = to_text(all_ids(user.uid, user.first)),
                    groups = to_text(all_ids(user.gid, user.first)),
                    self = fmt::format("/proc/{}/", getpid());
  if (setgroups(user.groups.size(), user.groups.data()) != 0)
    throw system_error("take on the job's groups");
  Pipe go = make_pipe();
  // Only a process that stays outside may write the maps.
  const pid_t mapper = fork();
  if (mapper == 0) {
    go.write.close();
    char nothing = 0;
    _exit(read(go.read.get(), &nothing, 1) == 0 && write_setting(self + "uid_map", users) &&
                  write_setting(self + "gid_map", groups)
              ? 0
              : 1);
  }
  const bool entered = mapper > 0 && unshare(CLONE_NEWUSER) == 0;
  go.write.close();
  if (mapper < 0 || wait_for_child(mapper) != 0 || !entered || setresgid(0, 0, 0) != 0 ||
      setresuid(0, 0, 0) != 0) {
    throw Error{
        Code::forbidden,
        fmt::format("it cannot be confined: this machine allows no user namespace for the id {}",
                    user.uid)}
        .hint("an administrator can allow them with the setting user.max_user_namespaces");
  }
  prctl(PR_SET_DUMPABLE, 1);
}

std::vector<uint32_t> own_groups() {
  std::vector<uint32_t> groups(static_cast<size_t>(std::max(0, getgroups(0, nullptr))));
  groups.resize(
      static_cast<size_t>(std::max(0, getgroups(static_cast<int>(groups.size()), groups.data()))));
  return groups;
}

bool leave_root(const std::string& uid_map, const std::string& gid_map) {
  return prctl(PR_SET_DUMPABLE, 1) == 0 && unshare(CLONE_NEWUSER) == 0 &&
         write_setting("/proc/self/setgroups", "deny") &&
         write_setting("/proc/self/uid_map", uid_map) &&
         write_setting("/proc/self/gid_map", gid_map);
}

}  // namespace sortie
