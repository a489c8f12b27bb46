#include "coordinator/store/journal/run_folder.hpp"

#include "coordinator/store/journal/journal.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

class RunFolderTest : public ::testing::Test {
 protected:
  /// A run from long ago. A higher number is newer.
  fs::path past_run(int number, event::Stop stop = event::Stop::finished) const {
    fs::path run = state / "runs" / fmt::format("20200101-000000-{:03}-abcd", number);
    make_folders(run);
    Journal journal(journal_in(run));
    journal.append(event::RunStarted{.id = run.filename()});
    journal.append(event::RunEnded{.stop = stop});
    journal.flush();
    return run;
  }

  TempFolder folder;
  fs::path top = fs::canonical(folder.path());
  fs::path state = top / "state";
};

TEST_F(RunFolderTest, LatestFollowsTheOutputFolder) {
  const RunFolder first = RunFolder::create(state);
  EXPECT_EQ(first.open_output(std::nullopt), first.path());
  EXPECT_EQ(fs::read_symlink(state / "latest"), fs::path("runs") / first.id());

  const RunFolder second = RunFolder::create(state);
  EXPECT_EQ(second.open_output(top / "out/"), top / "out");
  EXPECT_EQ(fs::canonical(state / "latest"), top / "out");
  EXPECT_EQ(find_run(state, top / "out"), second.path());
}

TEST_F(RunFolderTest, HidesOnlyAFolderOfItsOwnFromGit) {
  RunFolder::create(state);
  EXPECT_EQ(read_file(state / ".gitignore"), "*\n");
  RunFolder::create(top);
  EXPECT_FALSE(fs::exists(top / ".gitignore"));
}

TEST_F(RunFolderTest, FindsARunByIdOrPath) {
  const fs::path older = past_run(10);
  const fs::path newer = past_run(20);
  EXPECT_EQ(find_run(state, std::nullopt), newer);
  for (const fs::path& name : {older.filename(), fs::path("20200101-000000-01"), older, journal_in(older)})
    EXPECT_EQ(find_run(state, name), older) << name;
  EXPECT_THAT(error_of([&] { find_run(state, "2020"); }), HasSubstr("2 runs start with"));
  EXPECT_THAT(error_of([&] { find_run(state, "nothing"); }), HasSubstr("is no run's folder"));
}

TEST_F(RunFolderTest, ResumesNeitherAFinishedRunNorALiveOne) {
  past_run(0);
  EXPECT_THAT(error_of([&] { find_run(state, std::nullopt, Newest::unfinished); }),
              HasSubstr("no unfinished run"));
  const fs::path stopped = past_run(1, event::Stop::incomplete);
  const RunFolder live = RunFolder::reopen(past_run(2, event::Stop::interrupted));
  EXPECT_EQ(find_run(state, std::nullopt, Newest::unfinished), stopped);
  EXPECT_THAT(error_of([&] { RunFolder::reopen(live.path()); }), HasSubstr("still going"));
  past_run(3);
  EXPECT_THAT(error_of([&] { find_run(state, std::nullopt, Newest::unfinished); }),
              HasSubstr("name it: coord resume " + stopped.filename().string()));
}

TEST_F(RunFolderTest, PrunesOnlyOldRunsThatNobodyNeeds) {
  const fs::path finished = past_run(1);
  const fs::path abandoned = past_run(2, event::Stop::interrupted);
  fs::last_write_time(journal_in(abandoned), fs::file_time_type::clock::now() - std::chrono::days(8));
  const fs::path unfinished = past_run(3, event::Stop::interrupted);
  const RunFolder live = RunFolder::reopen(past_run(4));
  const fs::path holds_output = past_run(5);
  RunFolder::reopen(finished).open_output(top / "out");
  RunFolder::reopen(past_run(6)).open_output(holds_output / "inside");
  RunFolder::reopen(past_run(7)).open_output(state / "runs" / "mine");
  write_file(top / "out" / "junit.xml", "");
  const fs::path newest = past_run(8);

  prune_runs(state, {.newest = 1});
  const std::vector<fs::path> left(fs::directory_iterator(state / "runs"), fs::directory_iterator{});
  EXPECT_THAT(left, ::testing::UnorderedElementsAre(unfinished, live.path(), holds_output, newest,
                                                    state / "runs" / "mine"));
  EXPECT_TRUE(fs::exists(top / "out" / "junit.xml"));
}

}  // namespace
}  // namespace coord::store::testing
