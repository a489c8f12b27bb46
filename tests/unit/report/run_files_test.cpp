#include "coordinator/report/folder/run_files.hpp"

#include "coordinator/report/reports.hpp"
#include "tests/unit/report/fixture.hpp"

namespace coord::report {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class OutputFolder : public ReportedRun {
 protected:
  OutputFolder() {
    plan({job("a.py")});
    start(0);
  }

  fs::path artifacts = out / "artifacts/a.py.0";
};

TEST_F(OutputFolder, JoinsThePiecesOfLogsAndArtifacts) {
  RunFiles files(out, Opening::new_run);
  files.append(run, {.bytes = "one "});
  files.store(run, {.path = "plots/loss.png", .bytes = "abc"});
  files.append(run, {.bytes = "two"});
  files.store(run, {.path = "plots/loss.png", .offset = 3, .bytes = "def"});
  EXPECT_EQ(read_file(out / run.log_of(0)), "one two");
  EXPECT_EQ(read_file(artifacts / "plots/loss.png"), "abcdef");
}

TEST_F(OutputFolder, RefusesAPieceThatLeavesAGap) {
  RunFiles files(out, Opening::new_run);
  EXPECT_THAT([&] { files.store(run, {.path = "f", .offset = std::uint64_t{1} << 40U, .bytes = "x"}); },
              ThrowsMessage<Error>(HasSubstr("incomplete")));
  EXPECT_EQ(fs::file_size(artifacts / "f"), 0);
}

TEST_F(OutputFolder, NoPathFromAnAgentLeavesIt) {
  RunFiles files(out, Opening::new_run);
  const fs::path outside = folder.path() / "outside";
  make_folders(outside);
  make_folders(artifacts);
  fs::create_directory_symlink(outside, artifacts / "folder-link");
  fs::create_symlink(outside / "f", artifacts / "file-link");
  for (const std::string& path : Strings{"../../../outside/f", "a/../../../../outside/f", outside / "f", "",
                                         "..", std::string("a\0b", 3), "folder-link/f", "file-link"}) {
    EXPECT_THROW(files.store(run, {.path = path, .bytes = "x"}), Error) << path;
  }
  EXPECT_TRUE(fs::is_empty(outside));
}

TEST_F(OutputFolder, ANewRunRemovesWhatCoordWroteAndNothingElse) {
  RunFiles earlier(out, Opening::new_run);
  earlier.append(run, {.bytes = "old"});
  earlier.store(run, {.path = "deep/f", .bytes = "old"});
  for (const char* name : {junit_name, "notes.txt", "logs/mine.0.log"}) write_file(out / name, "text");

  const RunFiles files(out, Opening::new_run);
  Strings left;
  for (const auto& entry : fs::recursive_directory_iterator(out))
    left.push_back(entry.path().lexically_relative(out));
  EXPECT_THAT(left, testing::UnorderedElementsAre("notes.txt", "logs", "logs/mine.0.log"));
}

TEST_F(OutputFolder, AResumedRunKeepsItsLogsButNotItsOldReports) {
  RunFiles(out, Opening::new_run).append(run, {.bytes = "before"});
  write_file(out / junit_name, "old");
  const RunFiles files(out, Opening::resumed_run);
  EXPECT_EQ(read_file(out / run.log_of(0)), "before");
  EXPECT_FALSE(fs::exists(out / junit_name));
}

TEST_F(OutputFolder, OneThatCannotBeMadeIsNamed) {
  write_file(out, "a file");
  EXPECT_THAT([&] { RunFiles(out / "below", Opening::new_run); },
              ThrowsMessage<Error>(HasSubstr("out/below")));
}

}  // namespace
}  // namespace coord::report
