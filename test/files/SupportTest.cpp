#include "runtime/support/Files.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "test/support/Expect.h"

#include <cmath>

#include <sys/resource.h>

namespace hlx::test {
namespace {

namespace fs = std::filesystem;

std::string contentsOf(const std::string &path) { return std::string(must(mapFile(path)).text()); }

TEST(AtomicFile, AppearsOnlyOnCommit) {
  ScratchFolder folder;
  std::string path = folder / "déjà vu";
  must(writeFile(path, "old"));
  {
    AtomicFile abandoned = must(AtomicFile::create(path));
    must(abandoned.write("new"));
  }
  EXPECT_EQ(contentsOf(path), "old");
  must(writeFile(path, "new"));
  EXPECT_EQ(contentsOf(path), "new");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path), {}), 1);
}

TEST(AtomicFile, KeepsTheOldFileWhenTheDiskFills) {
  ScratchFolder folder;
  must(writeFile(folder / "file", "old"));
  ignoreWriteSignals();
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  rlimit small = {10, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  Status status = writeFile(folder / "file", "more than ten bytes");
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_TRUE(failsWith(status, "File too large"));
  EXPECT_EQ(contentsOf(folder / "file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path), {}), 1);
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  ScratchFolder folder;
  must(writeFile(folder / "file", "old"));
  fs::permissions(folder / "file", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("file", folder / "link");
  must(writeFile(folder / "link", "new"));
  EXPECT_EQ(contentsOf(folder / "file"), "new");
  EXPECT_EQ(fs::status(folder / "file").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Files, NameTheCause) {
  ScratchFolder folder;
  EXPECT_TRUE(failsWith(mapFile(folder / "absent"), "absent': No such file"));
  EXPECT_TRUE(failsWith(mapFile(folder.path), "is a folder"));
  EXPECT_TRUE(failsWith(writeFile(folder.path, ""), "Is a directory"));
  EXPECT_TRUE(failsWith(writeFile(folder / "absent/file", ""), "No such file"));
  EXPECT_TRUE(failsWith(writeFile("/dev/full", "x"), "No space left"));
  must(writeFile(folder / "pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"));
  EXPECT_TRUE(failsWith(mapFile(folder / "pointer"), "Git LFS pointer"));
  EXPECT_TRUE(failsWith(createFolders(folder / "pointer/a/b"), "is a file"));
}

TEST(Text, KeepsNamesHarmless) {
  EXPECT_EQ(printable("é\x1b[2J\n\xff\xc2\x9b\xe2\x80"), R"(é\x1b[2J\x0a\xff\xc2\x9b\xe2\x80)");
  EXPECT_EQ(jsonString("é\"\\\n\xed\xa0\x80"), R"("é\"\\\u000a\ufffd\ufffd\ufffd")");
  EXPECT_EQ(jsonNumber(NAN), "null");
  EXPECT_EQ(describeBytes(3 << 29), "1.50 GiB");
  EXPECT_EQ(describeCount(2797056), "2,797,056");
  EXPECT_EQ(joined("a", 'b', -1, " ", 0.5, std::string_view("c")), "ab-1 0.5c");
}

TEST(Parallel, VisitsEachIndexAndPassesExceptionsOn) {
  std::vector<int> visits(1000);
  parallelFor(visits.size(), [&](size_t index) { ++visits[index]; });
  EXPECT_EQ(visits, std::vector(1000, 1));
  EXPECT_THROW(parallelFor(100, [](size_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

} // namespace
} // namespace hlx::test
