#pragma once

#include "coordinator/record/run_record.hpp"
#include "coordinator/schedule/work_item.hpp"

/// Adds to a work item the tests that its own may depend on. Those that end a process are left out.
namespace coord::schedule {

bool ended_its_process(const Result& result);
/// The same for its last try.
bool ended_its_process(const CaseRecord& test);

/// Turns groups of ids into ascending groups of indices, where `ids` start at `first`. Groups of less than
/// two are dropped.
std::vector<std::vector<TestIndex>> tied_tests(const std::vector<std::string_view>& ids, TestIndex first,
                                               const std::vector<Strings>& ties);

/// Whether a later test is tied to this one, and so may be skipped for its failure.
bool has_dependants(const JobRecord& job, TestIndex test);

/// Whether `test` is tied to one of `others`.
bool is_tied_to(const JobRecord& job, TestIndex test, const std::vector<TestIndex>& others);

/// Adds all of the job's tests that come before `end`.
void add_earlier_tests(WorkItem& item, const JobRecord& job, TestIndex end);

/// Adds the earlier tests that the work item's own are tied to.
void add_tied_tests(WorkItem& item, const JobRecord& job);

/// Adds the later tests that are tied to a failed one of the work item and did not run. They get a new
/// outcome. Returns whether there are any.
bool add_dependants(WorkItem& item, const JobRecord& job);

}  // namespace coord::schedule
