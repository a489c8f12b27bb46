#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/schedule/attempt.hpp"
#include "coordinator/schedule/rerun_rules.hpp"
#include "coordinator/schedule/sink.hpp"

namespace coord::schedule {

/// Whether a job's tests may run apart from each other, if they take long.
enum class Divisible { no, yes };

/// Turns what attempts say into events, and what `RerunRules` decides into work items. It sees to it that
/// every test gets one outcome. Whatever a verdict depends on is in the record, so a new one can take over at
/// any point of the journal.
class OutcomeRecorder {
 public:
  OutcomeRecorder(const RunRecord& run, Sink& sink, int repeat);

  /// What the job still needs, judged from the record alone.
  std::vector<WorkItem> open_items(JobId job);
  /// Gives a restored attempt the reports that it had made.
  void restore_reports(Attempt& attempt, Seconds now);

  /// Whether neighbours may have cost the collection some tests. If so, the attempt is cut short.
  bool doubts(Attempt& attempt, const msg::Collected& collected);
  /// Takes an attempt's collection as its job's, and as its own list.
  void collect(Attempt& attempt, msg::Collected collected, Seconds now);
  void test_ended(Attempt& attempt, msg::TestEnded ended, EarlierTests earlier, Seconds now);
  void report(Attempt& attempt, msg::Reported reported, Seconds now);

  /// Judges an attempt that is over. Returns what is left of its work.
  std::vector<WorkItem> close(Attempt& attempt, AttemptEnd how, Seconds now);

  /// What had to wait until nothing else of the job is queued or running.
  std::vector<WorkItem> last_items(JobId job, Divisible divisible);

  /// Takes back a failure that a sick GPU caused. Returns a work item unless the test runs again anyway.
  std::optional<WorkItem> take_back_failure(TestRef victim);
  /// The work item that runs this one case again.
  WorkItem rerun(TestRef test) const;
  /// Strikes out all that the job has done.
  void restart(JobId job);

  /// Gives this result to all of the work item that has no outcome.
  void abandon(const WorkItem& item, const Result& result, Seconds now);

 private:
  struct PendingWork {
    std::unordered_map<std::string, TestIndex> unlisted;  ///< The cases outside the collection, by id.
    std::set<TestIndex> to_run_behind;                    ///< Failures that may come of the file's division.
    std::set<TestIndex> tied_retries;  ///< They wait to see which later tests get skipped for them.
  };

  // What is left to run, in outcome_recorder_work.cpp.

  /// A process of its own for each test, at once or from `last_items`.
  void add_retries(std::vector<WorkItem>& items, JobId job, const std::vector<TestIndex>& tests,
                   const Resources& avoid);
  WorkItem retry_of(TestRef test, Resources avoid) const;
  /// Makes a work item go on where a process was cut off through no fault of its tests.
  WorkItem continued(WorkItem rest) const;
  /// Runs the tests of one of the job's `open_exits` again, to see how their process ends.
  WorkItem exit_check(JobId job, AttemptId of) const;
  WorkItem run_behind(JobId job, Divisible divisible);
  /// The attempt's whole list again, with the tests that it has run as a lead-in.
  WorkItem behind_tests_run(const Attempt& attempt) const;
  void add_items(std::vector<WorkItem>& items, WorkItem item) const;

  // Results, in outcome_recorder.cpp.

  void check_test(Attempt& attempt, TestIndex test, Result result, Seconds now);
  void take_report(Attempt& attempt, msg::Reported reported, Seconds now);
  TestIndex unlisted_case(JobId job, TestCase test);
  void record_collection_results(Attempt& attempt, Seconds now);
  /// Returns whether any case is to run again.
  bool record_reported(Attempt& attempt, Next next, Seconds now);

  // Results beside neighbours, in outcome_recorder_doubts.cpp.

  /// Whether the result is no outcome. If so, its test runs again once the attempt has ended.
  bool doubts(Attempt& attempt, const msg::TestEnded& ended, EarlierTests earlier);
  bool doubts(Attempt& attempt, const msg::Reported& reported);
  void cut_short(Attempt& attempt, EarlierTests earlier);
  std::vector<WorkItem> close_cut_short(Attempt& attempt, Seconds now);
  WorkItem skips_again(const Attempt& attempt) const;

  // The ends of attempts, in outcome_recorder_ends.cpp.

  std::vector<WorkItem> close_ran(Attempt& attempt, Seconds now);
  /// `--repeat` goes on for the other cases of a command whose failures are all quarantined.
  bool repeats_beside_quarantined(JobId job);
  std::vector<WorkItem> close_check(Attempt& attempt, Seconds now);
  std::vector<WorkItem> close_without_progress(Attempt& attempt, Next after_error, Seconds now);
  std::vector<WorkItem> close_unfinished(Attempt& attempt, Seconds now);
  std::vector<WorkItem> close_lost(Attempt& attempt, Seconds now);
  std::vector<WorkItem> close_reset(Attempt& attempt, Seconds now);
  /// Gives the subject a red outcome, and returns what is left of the attempt after that.
  std::vector<WorkItem> blame(Attempt& attempt, const Subject& subject, Result result, Seconds now);
  void clear_file_error(const Attempt& recheck, Seconds now);
  bool ran_all_it_was_to(const Attempt& attempt) const;

  const RunRecord& run_;
  Sink& sink_;
  RerunRules rules_;
  std::vector<PendingWork> pending_;
};

}  // namespace coord::schedule
