#include "common/base/files.hpp"

#include <csignal>

#include <gmock/gmock.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord {
namespace {

using namespace std::string_literals;

TEST(Files, TextIsReadAsEditorsSaveIt) {
  const TempFolder folder;
  const fs::path file = folder.path() / "f";
  write_file(file, "\xEF\xBB\xBFé\r\n");
  EXPECT_EQ(read_text(file), "é\r\n");
  for (const std::string& bytes : {"\xFF\xFE\xE9\0"s, "\xFE\xFF\0\xE9"s, "a\0\n\0"s, "caf\xE9"s}) {
    write_file(file, bytes);
    EXPECT_THAT([&] { read_text(file); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("/f:1: this is not UTF-8")));
  }
  EXPECT_THROW(read_text(folder.path()), Error);
}

TEST(Files, AnUncommittedFileLeavesTheOldOneAndNothingElse) {
  const TempFolder folder;
  write_file(folder.path() / "f", "old");
  AtomicFile(folder.path() / "f").write(std::string(1 << 20, 'x'));
  EXPECT_EQ(read_file(folder.path() / "f"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Files, PathsThatClimbOutAreKnown) {
  EXPECT_TRUE(stays_inside("a/..b/c.."));
  for (const std::string& path : {""s, "/a"s, ".."s, "a/../../b"s, "a\0b"s})
    EXPECT_FALSE(stays_inside(path)) << path;
}

TEST(Child, GetsItsFolderAndEnvironment) {
  const Captured result = capture({.command = {"/bin/sh", "-c", "pwd; echo $A >&2; exit 3"},
                                   .env = Environment{{"A", "b"}},
                                   .cwd = "/usr"});
  EXPECT_EQ(result.out, "/usr\n");
  EXPECT_EQ(result.err, "b\n");
  EXPECT_EQ(result.status->describe(), "exited with status 3");
}

TEST(Child, SaysWhichSignalEndedIt) {
  Child child({.command = {"sleep", "1000"}});
  EXPECT_FALSE(child.wait(Seconds(0)));
  child.signal(SIGTERM);
  EXPECT_EQ(child.wait()->describe(), "was killed by SIGTERM");
}

TEST(Child, AMissingProgramIsAnError) { EXPECT_THROW(Child({.command = {"no-such-program"}}), Error); }

}  // namespace
}  // namespace coord
