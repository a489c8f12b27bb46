#include "coordinator/store/journal/journal.hpp"

#include <csignal>

#include <sys/resource.h>

#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

class JournalTest : public ::testing::Test {
 protected:
  void write(const std::vector<Event>& events) const {
    Journal journal(path);
    for (const Event& event : events) journal.append(event);
    journal.flush();
  }

  /// Two tests, of which the second is still to run.
  static std::vector<Event> half_a_run() {
    std::vector<Event> events = events_of(job_of("a.py"), {{"one", {passed(1)}}, {"two", {}}});
    events.pop_back();
    return events;
  }

  TempFolder folder;
  fs::path path = folder.path() / "journal";
};

/// Stands for a disk that is full.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(JournalTest, GivesBackTheRunToItsOwnerAlone) {
  write(events_of(job_of("a.py"), {{"one", {failed(2), passed(1)}}, {"two", {failed(3)}}}));
  const RunRecord run = read_run(path);
  EXPECT_EQ(run.counts.flaky, 1U);
  EXPECT_EQ(run.jobs.at(0).cases.at(1).result().duration, Seconds(3));
  EXPECT_EQ(run.exit_code(), ExitCode::tests_failed);
  EXPECT_FALSE(is_unfinished(path));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});
}

TEST_F(JournalTest, DoesNotStoreThatATestBegan) {
  write(half_a_run());
  const std::string before = read_file(path);
  write({event::TestBegan{}});
  EXPECT_EQ(read_file(path), before);
}

TEST_F(JournalTest, GoesOnAfterACutAtAnyByteOfItsLastEvent) {
  write(half_a_run());
  const auto whole = fs::file_size(path);
  write({event::Warning{.text = "torn"}});
  const std::string bytes = read_file(path);
  for (auto size = whole; size < bytes.size(); ++size) {
    write_file(path, bytes.substr(0, size));
    EXPECT_EQ(read_run(path).counts.settled, 1U);
    write({event::Warning{.text = "after"}});
    EXPECT_THAT(read_run(path).warnings, ElementsAre("after"));
  }
}

TEST_F(JournalTest, StartsAgainAfterATornHeading) {
  write_file(path, "coord jour");
  EXPECT_FALSE(is_unfinished(path));
  EXPECT_THAT(error_of([&] { read_run(path); }), HasSubstr("holds no run"));
  write(half_a_run());
  EXPECT_TRUE(is_unfinished(path));
}

TEST_F(JournalTest, WarnsOfAFlippedBitAndOfZeros) {
  write(half_a_run());
  const std::string good = read_file(path);
  write({event::RunEnded{}});
  std::string flipped = read_file(path);
  flipped.back() ^= 1;
  for (const std::string& bytes : {flipped, good + std::string(64, '\0')}) {
    write_file(path, bytes);
    const RunRecord run = read_run(path);
    EXPECT_THAT(run.warnings, ElementsAre(HasSubstr(fmt::format("damaged at byte {}", good.size()))));
    EXPECT_FALSE(run.ended);
  }
}

TEST_F(JournalTest, AnEndThatWasResumedFromSettlesNothing) {
  write(half_a_run());
  write({event::RunEnded{.stop = event::Stop::interrupted}});
  EXPECT_TRUE(is_unfinished(path));
  EXPECT_EQ(read_run(path).counts.not_run, 1U);
  EXPECT_EQ(read_run(path, Ending::leave_open).counts.settled, 1U);

  write({event::RunResumed{}});
  EXPECT_EQ(read_run(path).counts.settled, 1U);
  write({event::TestEnded{.test = 1, .attempt = 0}, event::RunEnded{}});
  const RunRecord run = read_run(path);
  EXPECT_EQ(run.exit_code(), ExitCode::success);
  EXPECT_EQ(run.counts.flaky, 0U);
  EXPECT_FALSE(is_unfinished(path));
}

TEST_F(JournalTest, AFullDiskLosesNothing) {
  write(half_a_run());
  const std::string before = read_file(path);
  Journal journal(path);
  journal.append(event::Warning{.text = "kept for later"});
  std::string error;
  {
    const FileSizeLimit full(before.size() + 5);
    error = error_of([&] { journal.flush(); });
  }
  EXPECT_THAT(error, HasSubstr("free some space"));
  EXPECT_EQ(read_file(path), before);
  journal.flush();
  EXPECT_THAT(read_run(path).warnings, ElementsAre("kept for later"));
}

TEST_F(JournalTest, LeavesANewerOrForeignFileAlone) {
  for (const auto& [bytes, message] :
       {std::pair{"coord journal 12\nmore", "format 12"}, {"my own notes", "is not a journal"}}) {
    write_file(path, bytes);
    EXPECT_THAT(error_of([&] { read_run(path); }), HasSubstr(message));
    EXPECT_THAT(error_of([&] { write({}); }), HasSubstr(message));
    EXPECT_EQ(read_file(path), bytes);
  }
}

}  // namespace
}  // namespace coord::store::testing
