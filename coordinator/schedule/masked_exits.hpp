#pragma once

#include <optional>
#include <vector>

#include "coordinator/schedule/attempt.hpp"

/// A quarantined failure may mask how its process would have ended: a crash prevents teardowns, and a leak
/// gives the same exit status as a failed test. The other tests then run again without it, as a `CheckExit`.
namespace coord::schedule {

/// Whether a quarantine covers its last try, failed or not.
bool is_in_quarantine(const CaseRecord& test);
/// Whether the job has failures, and a quarantine covers them all.
bool fails_only_in_quarantine(const JobRecord& job);
/// Whether the failure may be that of a fixture. A compiled program reports those on its file.
bool may_be_of_shared_fixture(const Job& job, const Result& result);

/// If the exit of an attempt that is over was masked, the tests that have to show it. There may be none.
std::optional<std::vector<TestIndex>> tests_behind_masked_exit(const RunRecord& run, const Attempt& attempt);
/// Takes the quarantined tests that failed in a check out of `tests`. Returns whether it has to be repeated.
bool drop_masking_tests(const RunRecord& run, const Attempt& check, std::vector<TestIndex>& tests);

/// The file's error, if a test's result in a check is one.
std::optional<Result> error_in_check(const RunRecord& run, const Attempt& check, TestIndex test,
                                     Result result);
/// Leaves the file's error, if there is one, as the only report of a command's check.
void judge_command_check(const RunRecord& run, Attempt& check);

}  // namespace coord::schedule
