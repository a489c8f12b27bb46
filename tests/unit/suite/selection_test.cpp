#include <random>
#include <set>

#include "tests/unit/suite/scratch_suite.hpp"

namespace coord::suite {
namespace {

using Selecting = ScratchSuite;

TEST_F(Selecting, DiscoveryFollowsLinksButNotLoopsOrEnvironments) {
  configure({"a.py", "x/b.py", ".hidden/c.py", "venv/d.py", "venv/pyvenv.cfg", "x/__pycache__/e.py"});
  fs::create_directory_symlink("..", "x/loop");
  fs::create_directory_symlink("x", "y");
  fs::create_symlink("gone", "broken.py");
  EXPECT_THAT(labels(), ElementsAre("a.py", "x/b.py", "y/b.py"));
}

TEST_F(Selecting, EveryFormOfPatternMatchesExactly) {
  configure({"fs.py", "fsdp.py", "sub/fs.py", "v.py"}, R"([groups]
    inner = ["sub"]
    outer = ["@inner", "fsdp", "@outer"]
    [[rule]]
    files = "v"
    variants = [{ name = "one" }, { name = "two" }])");
  EXPECT_THAT(labels({{"include", {"fs"}}}), ElementsAre("fs.py"));
  EXPECT_THAT(labels({{"include", {"fs*"}}}), ElementsAre("fs.py", "fsdp.py"));
  EXPECT_THAT(labels({{"include", {"**/fs.py"}}}), ElementsAre("fs.py", "sub/fs.py"));
  EXPECT_THAT(labels({{"include", {"@outer"}}}), ElementsAre("fsdp.py", "sub/fs.py"));
  EXPECT_THAT(labels({{"include", {"v"}}, {"exclude", {"**@one"}}}), ElementsAre("v.py@two"));
  EXPECT_THAT(labels({{"first", {"fsdp"}}, {"last", {"sub/"}}}), ElementsAre("fsdp.py", "sub/fs.py"));
  EXPECT_EQ(refusal({{"include", {"fsdq"}}}), "--include: 'fsdq' matches no file. Did you mean 'fs.py'?");
  EXPECT_EQ(refusal({{"include", {"v@twp"}}}),
            "--include: 'v@twp' matches no variant. Did you mean 'v.py@two'?");
  EXPECT_THAT(refusal({{"first", {"v"}}, {"last", {"fs"}}}), HasSubstr("Swap them"));
}

TEST_F(Selecting, PathsCountFromTheCurrentFolder) {
  configure({"test/a.py", "test/sub/b.py", "test/sub2/c.py", "test/notes.txt"}, "root = 'test'");
  EXPECT_THAT(labels({}, {"test/sub/"}), ElementsAre("sub/b.py"));
  EXPECT_EQ(labels({}, {"."}).size(), 3U);
  EXPECT_THAT(labels({{"include", {"test/a.py"}}}), ElementsAre("a.py"));
  EXPECT_THAT(
      plan({}, {"./test/a.py::t[x/../y]", "test/a.py::u"}).jobs.at(0).launch.selection.all_of.at(0).ids,
      ElementsAre("a.py::t[x/../y]", "a.py::u"));
  EXPECT_THAT(plan({}, {"test/a.py::t", "test"}).jobs.at(0).launch.selection.all_of, IsEmpty());
  EXPECT_THAT(refusal({}, {"a.py"}), HasSubstr("Did you mean test/a.py?"));
  EXPECT_THAT(refusal({}, {"test/notes.txt"}), HasSubstr("none of the suite's files"));
}

TEST_F(Selecting, APathMayNameAVariantButARuleMayNot) {
  const std::string variants = "variants = [{ name = 'x' }, { name = 'y' }]\n";
  configure({"a.py", "b@x.py"}, variants);
  EXPECT_THAT(labels({}, {"a.py@x", "b@x.py"}), ElementsAre("a.py@x", "b@x.py@x", "b@x.py@y"));
  EXPECT_THAT(labels({}, {"a.py::t[u@x]"}), ElementsAre("a.py@x", "a.py@y"));
  const auto jobs = plan({}, {"a.py::t[u@x]@y"}).jobs;
  ASSERT_EQ(jobs.size(), 1U);
  EXPECT_EQ(jobs[0].variant, "y");
  EXPECT_THAT(jobs[0].launch.selection.all_of.at(0).ids, ElementsAre("a.py::t[u@x]"));
  EXPECT_THAT(refusal({}, {"a.py@z"}), HasSubstr("matches no variant"));

  configure({}, variants + "[[rule]]\nfiles = 'a@x'\ngpus = 2");
  EXPECT_THAT(refusal(), HasSubstr("coord.toml:5: 'a@x' names a variant"));
}

TEST_F(Selecting, WithoutFilesPytestListsOnlyFolders) {
  write("a.py", "12345");
  write("sub/b.py");
  EXPECT_EQ(load().paths_to_list(), Strings{});
  EXPECT_EQ(load({}, {"a.py::t"}).paths_to_list(), std::nullopt);
  EXPECT_EQ(load({}, {"a.py", "sub"}).paths_to_list(), Strings{"sub"});
  inputs.listed = {"sub/b.py"};
  EXPECT_THAT(labels({}, {"a.py", "sub"}), ElementsAre("a.py", "sub/b.py"));
  EXPECT_EQ(plan({}, {"a.py"}).jobs.at(0).file_bytes, 5U);
}

TEST_F(Selecting, AskingForAnExcludedFileWarns) {
  configure({"a.py", "b.py"}, "exclude = 'b'");
  EXPECT_THAT(labels({}, {"a.py", "b.py"}), ElementsAre("a.py"));
  EXPECT_THAT(warnings, ElementsAre("b.py does not run: 'b' excludes it (coord.toml:3)"));
}

TEST_F(Selecting, LastFailedKeepsTheFailedTestsOfTheFailedVariants) {
  configure({"a.py", "b.py", "c.py"}, "variants = [{ name = 'x' }, { name = 'y' }]");
  inputs.last_failures = {{"a.py", "y", "a.py::t"}, {"b.py", "x", "b.py::t"}, {"b.py", "x", "b.py"}};
  const auto jobs = plan({{"last-failed", {"true"}}}).jobs;
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].label(), "a.py@y");
  EXPECT_THAT(jobs[0].launch.selection.all_of.at(0).ids, ElementsAre("a.py::t"));
  EXPECT_THAT(jobs[1].launch.selection.all_of, IsEmpty());
}

TEST_F(Selecting, ShardsTogetherHoldEveryJobExactlyOnceAndAreEven) {
  write("coord.toml", R"([[rule]]
    files = "**"
    split = false
    [[rule]]
    files = "*1.py"
    variants = [{ name = "a" }, { name = "b", each = "arch" }]
    [[rule]]
    files = "1*"
    m = "serial")");
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    std::map<std::string, std::optional<Seconds>> times;
    for (auto count = 1 + random() % 30; count > 0; --count) {
      times[fmt::format("{}.py", random() % 40)] =
          round % 4 == 0 && random() % 2 == 0 ? std::nullopt : std::optional(Seconds(random() % 100));
    }
    inputs = {.shard_estimate = [&](const Job& job) {
      const auto time = times.at(job.file());
      return Estimate{.work = time.value_or(Seconds{}), .known = time.has_value()};
    }};
    for (const auto& [file, time] : times) inputs.listed.push_back(file);
    std::multiset<std::pair<std::string, int>> whole;
    for (const Job& job : plan().jobs) whole.emplace(job.label(), job.part);

    const auto count = 1 + random() % 9;
    std::multiset<std::pair<std::string, int>> together;
    std::set<std::string> digests;
    std::set<Seconds> loads;
    for (std::size_t index = 1; index <= count; ++index) {
      // Each shard's machine has its own GPUs, and lists the files in its own order.
      const std::string arch = fmt::format("gfx{}", index);
      inputs.architectures = {arch};
      std::ranges::shuffle(inputs.listed, random);
      const Plan shard = plan({{"shard", {fmt::format("{}/{}", index, count)}}});
      Seconds load{};
      for (const Job& job : shard.jobs) {
        together.emplace(replace_all(job.label(), "-" + arch, ""), job.part);
        load += times.at(job.file()).value_or(Seconds{}) + Seconds(1);
      }
      digests.insert(shard.shard->digest);
      loads.insert(load);
    }
    EXPECT_EQ(together, whole) << "round " << round;
    EXPECT_EQ(digests.size(), 1U);
    if (round % 4 != 0) {
      EXPECT_LE(*loads.rbegin() - *loads.begin(), Seconds(100));
    }
  }
}

TEST_F(Selecting, ShardsCutLongFilesIntoPiecesThatHoldEachTestOnceAndAreEven) {
  write("coord.toml", "");
  std::mt19937 random(11);
  for (int round = 0; round < 6; ++round) {
    std::map<std::string, Estimate> estimates;
    for (int file = 0; file < 30; ++file) {
      Estimate& estimate = estimates[fmt::format("{}.py", file)];
      estimate = {
          .work = Seconds(10'000 / (1 + random() % 60)), .startup = Seconds(random() % 20), .known = true};
      for (int test = 0; round % 2 == 0 && test < 50; ++test)
        estimate.tests[fmt::format("t{}", test)] = estimate.work / 80;
    }
    inputs = {.shard_estimate = [&](const Job& job) { return estimates.at(job.file()); }};
    for (const auto& [file, estimate] : estimates) inputs.listed.push_back(file);
    const int count = 4 + 4 * round;
    std::map<std::string, int> hashes_up_to;
    std::map<std::string, std::multiset<std::string>> placed;
    Seconds total{};
    Seconds longest{};
    for (int index = 1; index <= count; ++index) {
      Seconds load{};
      for (const Job& job :
           plan({{"shard", {fmt::format("{}/{}", index, count)}}, {"k", {"not slow"}}}).jobs) {
        const Piece piece = job.launch.selection.piece.value_or(Piece{});
        EXPECT_EQ(std::exchange(hashes_up_to[job.file()], piece.to), piece.from);
        placed[job.file()].insert(piece.own.begin(), piece.own.end());
        if (piece.number == piece.count) {
          EXPECT_EQ(placed[job.file()].size(), piece.own.size() + piece.others.size());
        }
        load += estimates[job.file()].work * piece.fraction() + estimates[job.file()].startup;
      }
      total += load;
      longest = std::max(longest, load);
    }
    for (const auto& [file, estimate] : estimates) EXPECT_EQ(hashes_up_to[file], Piece::scale) << file;
    EXPECT_LT(longest / (total / count), 1.1) << "round " << round;
  }
}

TEST_F(Selecting, AnotherSelectionHasAnotherDigestAndAnEmptyOneIsNoShard) {
  configure({"a.py", "b.py"});
  const std::string digest = plan({{"shard", {"3/3"}}}).shard.value().digest;
  EXPECT_NE(plan({{"shard", {"3/3"}}, {"exclude", {"b"}}}).shard.value().digest, digest);
  EXPECT_FALSE(plan({{"shard", {"1/3"}}, {"exclude", {"*"}}}).shard);
}

}  // namespace
}  // namespace coord::suite
