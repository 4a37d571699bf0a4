#include "snapshot/read_ahead.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "support/checks.hpp"
#include "support/folders.hpp"

namespace sortie::test {
namespace {

int64_t blocks_read() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock;
}

TEST(ReadingAhead, AsksOnceForEachLaterNameAndIsNotHeldUpByWhatIsNoFile) {
  const Scratch folder;
  Strings names;
  for (int i = 1000; i < 1300; ++i) write_file(folder / names.emplace_back(std::to_string(i)), "x");
  ASSERT_EQ(syncfs(folder.fd()), 0);
  for (const std::string& name : names)
    posix_fadvise(open_file(folder / name, O_RDONLY).get(), 0, 0, POSIX_FADV_DONTNEED);
  const Strings files = names;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  names.insert(names.end(), {"pipe", "vanished"});

  Strings asked;
  ReadAhead ahead{folder.fd(), names, [&](const std::string& name) {
                    asked.push_back(name);
                    return name > "1200";
                  }};
  for (const std::string& name : files) {
    ahead.step();
    const int64_t before = blocks_read();
    EXPECT_EQ(read_file(folder / name), "x");
    if (name == files[0] && blocks_read() == before) GTEST_SKIP() << "these files are on no disk";
  }
  EXPECT_GT(asked.size(), 290U);
  EXPECT_TRUE(std::ranges::equal(asked, std::span{names}.last(asked.size())));
}

}  // namespace
}  // namespace sortie::test
