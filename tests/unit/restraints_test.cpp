#include "sandbox/restraints.hpp"

#include <map>

#include "base/files.hpp"
#include "support/checks.hpp"
#include "support/folders.hpp"

namespace sortie::test {
namespace {

// Plain files stand in for control groups of version 2.
class Version2 : public testing::Test {
 protected:
  void add_group(const std::string& path, std::string_view given,
                 std::string_view memory_limit = "max") {
    for (const auto& [name, text] :
         std::map<std::string, std::string_view>{{"cgroup.procs", ""},
                                                 {"cgroup.subtree_control", given},
                                                 {"memory.max", memory_limit},
                                                 {"cpu.max", "max"},
                                                 {"pids.max", "max"}})
      write_file(root_ / (path + "/" + name), text);
  }

  Restraints restrain() {
    write_file(root_ / "own", "0::/user/server\n");
    return {{Cpus{1500}, Bytes{GiB}, 1000},
            "job",
            {"", root_.path(), root_ / "own"},
            [](const std::string&) {}};
  }

  Scratch root_;
};

TEST_F(Version2, LimitsGoBesideTheServersOwnGroup) {
  add_group("user", "cpu memory pids\n");
  add_group("user/server", "");
  add_group("user/job", "");
  const Restraints restraints = restrain();
  EXPECT_EQ(restraints.notices(), Strings{});
  EXPECT_EQ(restraints.entrances(), Strings{root_ / "user/job/cgroup.procs"});
  EXPECT_EQ(read_file(root_ / "user/job/memory.max"), "1073741824");
  EXPECT_EQ(read_file(root_ / "user/job/cpu.max"), "150000 100000");
  EXPECT_EQ(read_file(root_ / "user/job/pids.max"), "1000");
}

TEST_F(Version2, AJobDoesNotLeaveAGroupThatLimitsTheServer) {
  add_group("user", "cpu memory pids\n");
  add_group("user/server", "", "4096");
  const Restraints restraints = restrain();
  EXPECT_EQ(restraints.entrances(), Strings{});
  EXPECT_CONTAINS(join(restraints.notices(), ""), "not enforced");
}

TEST_F(Version2, AControllerThatIsNotDelegatedIsNamed) {
  add_group("user", "memory pids\n");
  add_group("user/server", "");
  add_group("user/job", "");
  EXPECT_CONTAINS(join(restrain().notices(), ""), "--cpus is not enforced");
}

}  // namespace

}  // namespace sortie::test
