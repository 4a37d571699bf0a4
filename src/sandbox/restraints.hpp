#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ending.hpp"
#include "sandbox/cgroup.hpp"

namespace sortie {

// The limits of one job's command, as control groups beside the one that tracks it.
class Restraints {
 public:
  struct Wish {
    std::optional<Cpus> cpus;
    std::optional<Bytes> memory;
    std::optional<int64_t> processes;
  };
  // Where the groups are looked for.
  struct Place {
    std::string
        delegated;  // a path like those in /proc/self/cgroup; empty for the caller's own groups
    std::string root = "/sys/fs/cgroup";
    std::string own = "/proc/self/cgroup";
  };

  // `record` is given each group before it is made.
  Restraints(const Wish& wish, const std::string& name, const Place& place,
             const std::function<void(const std::string&)>& record);
  Restraints(const Restraints&) = delete;
  ~Restraints();

  // A process of one thread is restrained once it has written "0" to each of these.
  Strings entrances() const;
  // One for each limit that cannot be enforced here.
  const Strings& notices() const { return notices_; }
  // From now on, what the machine's out-of-memory killer does is part of the strain.
  void watch_machine();
  Strain strain() const;

 private:
  struct Group {
    std::string path;
    bool unified;
  };
  // The group for a controller, made if need be.
  std::optional<Group> group_for(std::string_view controller);

  std::string name_;
  Place place_;
  std::function<void(const std::string&)> record_;
  std::vector<Group> groups_;
  Strings notices_;
  std::optional<int64_t> machine_kills_;
};

}  // namespace sortie
