#pragma once

#include <optional>
#include <vector>

#include "coordinator/schedule/attempt.hpp"

/// A failure or a loss may mask how a process would have ended: a crash prevents teardowns, and a leak gives
/// the same exit status as a failed test. Where the job can still be green, thanks to a quarantine, a retry
/// or another node, the other tests then run again as a `CheckExit`.
namespace coord::schedule {

/// Whether a quarantine covers its last try, failed or not.
bool is_in_quarantine(const CaseRecord& test);
/// Whether the job has failures, and a quarantine covers them all.
bool fails_only_in_quarantine(const JobRecord& job);
/// Whether a quarantine covers all the failures that the job has, if any.
bool is_green(const JobRecord& job);
bool no_longer_passes(const CaseRecord& test, const Result& result);
/// Whether the failure may be that of a fixture. A compiled program reports those on its file.
bool may_be_of_shared_fixture(const Job& job, const Result& result);

/// If the exit of an attempt that is over was masked, the tests that have to show it. There may be none.
std::optional<std::vector<TestIndex>> tests_behind_masked_exit(const RunRecord& run, const Attempt& attempt);
/// For any other attempt that is over, the tests that have to show a teardown which it did not get to.
std::vector<TestIndex> tests_awaiting_teardown(const RunRecord& run, const Attempt& attempt);
/// Whether such a check is not due until the job has nothing else to run, and then only if it is green.
bool waits_for_green_job(const event::ExitJudged& exit);
/// The attempts that need no such check, since this one has run all those tests and their teardowns. The
/// teardown alone is not enough: it may look for what the tests have left.
std::vector<AttemptId> teardowns_shown_by(const RunRecord& run, const Attempt& attempt);
/// Takes the quarantined tests that failed in a check out of `tests`. Returns whether it has to be repeated.
bool drop_masking_tests(const RunRecord& run, const Attempt& check, std::vector<TestIndex>& tests);

/// The file's error, if a test's result in a check is one.
std::optional<Result> error_in_check(const RunRecord& run, const Attempt& check, TestIndex test,
                                     Result result);
/// The file's error, if a check has stopped before the teardown that it was to show, as after `poison`.
std::optional<Result> error_of_short_check(const RunRecord& run, const Attempt& check);
/// Leaves the file's error, if there is one, as the only report of a command's check.
void judge_command_check(const RunRecord& run, Attempt& check);

}  // namespace coord::schedule
