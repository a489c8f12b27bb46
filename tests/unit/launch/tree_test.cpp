#include <random>

#include <gmock/gmock.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "common/tree/checkout.hpp"
#include "common/tree/code_watch.hpp"
#include "common/tree/ignore.hpp"
#include "common/tree/receiver.hpp"
#include "common/tree/scan.hpp"
#include "common/tree/sender.hpp"

namespace coord::tree {
namespace {

using testing::ElementsAre;

Strings described(const Scan& found) {
  const std::vector<TreeEntry>& entries = found.entries;
  Strings lines;
  lines.reserve(entries.size());
  for (const TreeEntry& e : entries)
    lines.push_back(fmt::format("{} {} {} {:o}", e.path, e.digest, e.link, e.mode));
  return lines;
}

msg::Sync describe(const fs::path& folder) { return {.suite = folder, .entries = scan(folder).entries}; }

class Tree : public testing::Test {
 protected:
  Tree() { make_folders(suite); }

  void write(const std::string& path, std::string_view text = "") const {
    make_folders((suite / path).parent_path());
    write_file(suite / path, text);
  }

  static Strings paths_in(const fs::path& folder, const std::vector<fs::path>& left_out = {}) {
    Strings paths;
    for (const TreeEntry& entry : scan(folder, {left_out}).entries) paths.push_back(entry.path);
    return paths;
  }

  /// Returns how many files were sent.
  std::size_t sync(const std::string& name = "suite", const CacheLimits& limits = {}) {
    msg::Sync offer = describe(suite);
    offer.suite = name;
    Receiver receiver(cache, offer, limits);
    Sender sender(suite, offer, receiver.want());
    while (const auto blob = sender.next()) receiver.add(*blob);
    copy = receiver.finish();
    return sender.files();
  }

  TempFolder temp;
  fs::path suite = temp.path() / "suite";
  fs::path cache = temp.path() / "cache";
  fs::path copy;
};

TEST(IgnoreRules, FollowGit) {
  struct Case {
    const char* rules;
    const char* path;
    bool ignored;
  };
  for (const auto& [text, path, ignored] : std::initializer_list<Case>{{"*.o", "a/b.o", true},
                                                                       {"/b.o", "a/b.o", false},
                                                                       {"a/*.o", "x/a/b.o", false},
                                                                       {"a/*.o", "a/x/b.o", false},
                                                                       {"a/**/b", "a/b", true},
                                                                       {"a/**/b", "a/x/y/b", true},
                                                                       {"**/b", "b", true},
                                                                       {"a/**", "a", false},
                                                                       {"a/**", "a/x/y", true},
                                                                       {"b/", "b", false},
                                                                       {"*.o\n!b.o", "b.o", false},
                                                                       {"!b.o\n*.o", "b.o", true},
                                                                       {"#b", "#b", false},
                                                                       {"\\#b", "#b", true},
                                                                       {"b  \r\n", "b", true},
                                                                       {"b\\ ", "b ", true},
                                                                       {"[a-c].o", "b.o", true},
                                                                       {"*", ".hidden", true}}) {
    IgnoreRules rules;
    rules.add(text, "");
    EXPECT_EQ(rules.ignores(path, EntryKind::file), ignored) << text << " on " << path;
  }
}

TEST_F(Tree, ScanLeavesOutWhatIsIgnoredAndTheState) {
  write(".gitignore", "\xEF\xBB\xBF*.log\r\nbuild/\r\n");
  write("a/.gitignore", "!keep.log\n");
  for (const char* path :
       {"a/keep.log", "b/keep.log", "a/build/x", "build", ".coord/x", "out/x", "a/__pycache__/x"}) {
    write(path);
  }
  EXPECT_THAT(paths_in(suite, {suite / "out/"}),
              ElementsAre(".gitignore", "a/.gitignore", "a/keep.log", "build"));
}

TEST_F(Tree, InARepositoryRulesAboveCountAndTrackedFilesAreKept) {
  write(".gitignore", "*.bin\n/venv\n");
  for (const char* path : {"test/tracked.bin", "test/loose.bin", "test/new.py", "venv/pkg/data.bin"})
    write(path);
  ASSERT_TRUE(
      capture({.command = {"sh", "-c", "git init && git add -f test/tracked.bin"}, .cwd = suite}).ok());
  EXPECT_THAT(paths_in(suite), ElementsAre(".gitignore", "test/new.py", "test/tracked.bin"));
  EXPECT_THAT(paths_in(suite / "test"), ElementsAre("new.py", "tracked.bin"));
  EXPECT_THAT(paths_in(suite / "venv/pkg"), ElementsAre("data.bin"));
}

TEST_F(Tree, TheFirstDifferenceIsNamed) {
  write("a.py", "1");
  write("b.py", "1");
  const auto files = hash_files(suite, {"a.py", "b.py"});
  EXPECT_EQ(describe_difference(suite, files), std::nullopt);
  write("b.py", "2");
  EXPECT_EQ(describe_difference(suite, files), "b.py differs");
  fs::remove(suite / "a.py");
  EXPECT_EQ(describe_difference(suite, files), "a.py is missing (and 1 more file)");
}

TEST_F(Tree, OutsideARepositoryAVersionIsAllButByProducts) {
  write(".gitignore", "*.tmp\n");
  for (const char* path : {"a.py", "data/x.json"}) write(path, "1");
  const Checkout wanted = read_checkout(suite);
  for (const char* path : {"run.log", "x.tmp", "build/b.py", "env/pyvenv.cfg", "env/c.py", ".env"})
    write(path, "1");
  write("program", "\177ELF");
  EXPECT_EQ(read_checkout_like(wanted.fingerprint, suite).fingerprint.digest, wanted.fingerprint.digest);

  write("data/x.json", "2");
  write("data/output.json", "2");
  write("gone.py");
  EXPECT_EQ(describe_difference(suite, wanted.files), "data/x.json differs");
  EXPECT_THAT(extra_files(wanted, read_checkout(suite), suite), ElementsAre("gone.py"));
}

TEST_F(Tree, OnlyOtherContentsOfCodeCountAsAnEdit) {
  for (const char* path : {"a.py", "snapshot.json"}) write(path, "1");
  CodeWatch watch;
  watch.add(suite, read_checkout(suite).files);
  const auto rewrite = [&](const char* path, const char* text) {
    const auto before = fs::last_write_time(suite / path);
    write(path, text);
    fs::last_write_time(suite / path, before + std::chrono::seconds(1));
  };
  rewrite("snapshot.json", "2");
  rewrite("a.py", "1");
  EXPECT_EQ(watch.edited_file(), std::nullopt);
  rewrite("a.py", "2");
  EXPECT_EQ(watch.edited_file(), suite / "a.py");
}

TEST_F(Tree, ContentsTravelOnceEvenIfCopiedOrMoved) {
  write("large", std::string(2 * limits::chunk_bytes + 1, 'x'));
  write("empty");
  write("twin");
  EXPECT_EQ(sync(), 2);
  EXPECT_EQ(sync(), 0);
  fs::rename(suite / "large", suite / "moved");
  EXPECT_EQ(sync(), 0);
  EXPECT_EQ(described(scan(copy)), described(scan(suite)));
}

TEST_F(Tree, WhatTestsDidToTheCopyIsUndoneButIgnoredFilesStay) {
  write(".gitignore", "*.so\n");
  write("a.py", "1");
  sync();
  for (const char* name : {"a.py", "test_stray.py", "built.so"}) write_file(copy / name, "2");
  EXPECT_EQ(sync(), 1);
  EXPECT_EQ(described(scan(copy)), described(scan(suite)));
  EXPECT_TRUE(fs::exists(copy / "built.so"));
}

TEST_F(Tree, TheCopyFollowsAnyChangeAndNeverWritesThroughALink) {
  const fs::path outside = temp.path() / "outside";
  make_folders(outside);
  std::mt19937 random(1);
  for (int step = 0; step < 150; ++step) {
    fs::path path = suite;
    for (auto depth = random() % 3 + 1; depth > 0; --depth) {
      if (!fs::is_directory(fs::symlink_status(path))) fs::remove(path);
      fs::create_directory(path);
      path /= std::string(1, "ab"[random() % 2]);
    }
    fs::remove_all(path);
    const auto change = random() % 4;
    if (change == 0) fs::create_symlink(outside, path);
    if (change > 1) write_file(path, std::to_string(random() % 3), fs::perms{change == 2 ? 0444U : 0755U});
    sync();
    ASSERT_EQ(described(scan(copy)), described(scan(suite))) << "step " << step;
    ASSERT_TRUE(fs::is_empty(outside));
  }
}

TEST_F(Tree, PathsThatLeaveTheCopyAreRefused) {
  const std::string digest = digest_of("");
  for (const std::string& path : Strings{"../x", "a/../../x", temp.path() / "x", "", ".", "a//b", "link/x"}) {
    const msg::Sync offer{
        .entries = {{.path = "link", .link = temp.path()}, {.path = path, .digest = digest}}};
    EXPECT_THROW(Receiver(cache, offer), Error) << path;
  }
  EXPECT_THROW(Receiver(cache, {.entries = {{.path = "a", .digest = "../x"}}}), Error);
}

TEST_F(Tree, WrongOrMissingContentsAreRefused) {
  write("a.py", "1");
  const auto add = [&](const msg::Blob& blob) { Receiver(cache, describe(suite)).add(blob); };
  EXPECT_THROW(add({.digest = digest_of("1"), .bytes = "2", .last = true}), Error);
  EXPECT_THROW(add({.digest = digest_of("1"), .bytes = "too long"}), Error);
  EXPECT_THROW(add({.digest = digest_of("2"), .bytes = "2", .last = true}), Error);
  EXPECT_THROW(Receiver(cache, describe(suite)).finish(), Error);
}

TEST_F(Tree, TheCacheKeepsItsLimitsButNeverEvictsACopyInUse) {
  write("data", std::string(100, 'x'));
  const CachePlace in_use(cache, "busy");
  EXPECT_NE(CachePlace(cache, "busy").folder(), in_use.folder());

  for (const CacheLimits limits : {CacheLimits{.copies = 1}, CacheLimits{.bytes = 150}}) {
    sync("first", limits);
    const fs::path first = copy;
    sync("second", limits);
    EXPECT_FALSE(fs::exists(first));
    EXPECT_TRUE(fs::exists(in_use.folder()));
  }
  sync("first");
  EXPECT_EQ(sync("second"), 0);
  EXPECT_THROW(sync("first", {.bytes = 99}), Error);
}

}  // namespace
}  // namespace coord::tree
