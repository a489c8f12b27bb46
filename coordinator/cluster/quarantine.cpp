#include "coordinator/cluster/quarantine.hpp"

#include <algorithm>

#include "common/base/glob.hpp"
#include "common/model/expression.hpp"
#include "common/model/gtest_ids.hpp"
#include "common/model/job_start.hpp"
#include "coordinator/schedule/masked_exits.hpp"
#include "coordinator/suite/config/when.hpp"
#include "coordinator/suite/skips/skips.hpp"

namespace coord::cluster {
namespace {

/// The id, and those of its function, classes and file.
Strings ids_naming(const Job& job, const TestCase& test) {
  const std::string& id = test.id;
  Strings ids{id};
  for (std::size_t at = 0; at < id.size(); ++at) {
    if (id[at] == '[' || id.compare(at, 2, "::") == 0) ids.push_back(id.substr(0, at));
  }
  if (job.launch.runner == Runner::gtest && id.size() > test.name.size() && id.ends_with(test.name)) {
    std::string suite = id.substr(0, id.size() - test.name.size());
    suite.erase(suite.find_last_not_of(".:") + 1);
    std::ranges::move(gtest_ids(suite, test.name), std::back_inserter(ids));
  }
  return ids;
}

/// `key` is "test_name (__main__.Class)".
bool is_named_by_key(const TestCase& test, std::string_view key) {
  if (!key.starts_with(test.name.substr(0, test.name.find('[')) + " (")) return false;
  key.remove_suffix(1);
  const std::string_view classname = test.classname;
  return classname.substr(classname.rfind('.') + 1).starts_with(key.substr(key.find_last_of(".(") + 1));
}

/// For a case that no Python worker has collected. Its marks are unknown, so `m` never holds.
bool filter_matches(const TestFilter& filter, const TestCase& test, const Strings& ids) {
  const auto holds_for_any = [](const Strings& items, const auto& holds) {
    return items.empty() || std::ranges::any_of(items, holds);
  };
  const auto is_id = [&](const std::string& id) { return std::ranges::count(ids, id) > 0; };
  const auto fits = [&](const std::string& pattern) {
    return std::ranges::any_of(ids, [&](const std::string& id) { return wildcard_matches(pattern, id); });
  };
  const auto is_key = [&](const std::string& key) { return is_named_by_key(test, key); };
  const auto is_keyword = [&](std::string_view word) { return contains(to_lower(test.id), to_lower(word)); };
  return filter.m.empty() && holds_for_any(filter.ids, is_id) && holds_for_any(filter.patterns, fits) &&
         holds_for_any(filter.names, is_key) && evaluate_expression(filter.k, is_keyword).value_or(false);
}

/// Whether the job is a single test, and this is how that test ended. Before it come steps that may fail too.
bool is_verdict_of_single_test(const Job& job, const Result& result) {
  const std::string& message = result.message;
  if (job.launch.runner == Runner::ctest)
    return result.type == "ctest.failure" || message.starts_with("the test ");
  const bool never_started = message.ends_with("status 126") || message.ends_with("status 127");
  return job.launch.runner == Runner::command && !promises_junit(job.launch) &&
         message.starts_with("the command ") && !never_started;
}

/// Why a failure is more than that of its test. Empty if it is not.
std::string_view why_not_its_own(const Job& job, bool is_file, const Result& result) {
  if (result.type == error_type::not_run) return "it did not run";
  // The second is how pytest's own JUnit says so.
  if (result.type == error_type::collection || result.message == "collection failure")
    return "its tests could not be collected";
  if (is_file && !is_verdict_of_single_test(job, result)) return "this error is that of the whole file";
  if (schedule::may_be_of_shared_fixture(job, result))
    return "the error may be that of what it shares with other tests";
  if (result.rerun == Rerun::never) {
    return !job.launch.collects()
               ? "the command may have stopped at it, or its exit status tells of more than failed tests"
               : "a plugin judges its session as a whole";
  }
  return {};
}

/// The job, and those that run in its session.
std::vector<const Job*> members_of(const Plan& plan, JobId job) {
  std::vector<const Job*> members{&plan.jobs[job]};
  for (const JobId other : plan.jobs[job].joined.value_or(std::vector<JobId>{}))
    members.push_back(&plan.jobs[other]);
  return members;
}

/// Whether the run has asked for only some of the job's tests, or could not collect them.
bool lacks_tests(const Job& job, const JobRecord& record) {
  const Selection& selection = job.launch.selection;
  return (job.part == 0 && !selection.all_of.empty()) || selection.any_of || selection.piece ||
         (job.launch.collects() && !record.digest && std::ranges::any_of(record.cases, &CaseRecord::red));
}

}  // namespace

void Quarantine::mark(Event& event) {
  if (auto* ended = std::get_if<event::TestEnded>(&event); ended != nullptr && ended->attempt)
    mark_try(*ended);
  if (const auto* ended = std::get_if<event::AttemptEnded>(&event)) in_force_.erase(ended->attempt);
}

void Quarantine::mark_try(event::TestEnded& ended) {
  auto [entries, is_new] = in_force_.try_emplace(*ended.attempt);
  if (is_new) entries->second = in_force_for(*ended.attempt);
  if (entries->second.empty()) return;
  const Job& job = run_.plan.jobs[ended.job];
  const JobRecord& record = run_.jobs[ended.job];
  const CaseRecord& known = record.cases[ended.test];
  const std::vector<std::uint32_t> matches = matching(entries->second, job, known.test);
  if (matches.empty()) return;

  if (is_red(ended.result.outcome)) {
    const bool is_file = !record.is_collected(ended.test) && known.test.id == job.file_of(known.test.id);
    std::string_view obstacle = why_not_its_own(job, is_file, ended.result);
    const auto standing = known.tries.end() - (ended.replaces && !known.tries.empty() ? 1 : 0);
    const auto counts = [](const Try& one) { return is_red(one.result.outcome) && !one.quarantine; };
    if (obstacle.empty() && std::count_if(known.tries.begin(), standing, counts) > known.excused)
      obstacle = "an earlier try failed outside the quarantine";
    if (!obstacle.empty()) {
      ended.result.text += fmt::format("\n[coord] The quarantine does not cover this: {}.", obstacle);
      return;
    }
  }
  ended.quarantine = matches.front();
}

Quarantine::Entries Quarantine::in_force_for(AttemptId attempt) const {
  const event::AttemptStarted& started = run_.attempts.at(attempt).started;
  const event::NodeJoined& node = run_.node_of(attempt).joined;
  const Site site = site_of(node.facts, node.offer.devices, started.lease);
  Entries entries;
  for (const Job* job : members_of(run_.plan, started.job)) {
    std::optional<Facts> facts;
    for (const std::uint32_t number : job->skips) {
      const Skip& entry = run_.plan.skips[number];
      if (!entry.quarantine) continue;
      if (!facts) facts = suite::facts_of_job(job->launch, site);
      if (holds(entry.when, {*facts, site.devices, site.device})) entries.insert(number);
    }
  }
  return entries;
}

std::vector<std::uint32_t> Quarantine::matching(const Entries& entries, const Job& job,
                                                const TestCase& test) const {
  std::vector<std::uint32_t> matches;
  if (test.quarantines) {
    std::ranges::copy_if(*test.quarantines, std::back_inserter(matches),
                         [&](std::uint32_t number) { return entries.contains(number); });
    return matches;
  }
  const Strings ids = ids_naming(job, test);
  const bool is_own = job.file_of(test.id) == job.file();
  std::ranges::copy_if(entries, std::back_inserter(matches), [&](std::uint32_t number) {
    return is_own && std::ranges::binary_search(job.skips, number) &&
           filter_matches(*run_.plan.skips[number].filter, test, ids);
  });
  return matches;
}

Strings Quarantine::warnings() const {
  if (std::ranges::none_of(run_.plan.skips, [](const Skip& skip) { return skip.quarantine.has_value(); }))
    return {};
  Entries unmatched;
  Entries matched;
  for (JobId job = 0; job < run_.jobs.size(); ++job) {
    const JobRecord& record = run_.jobs[job];
    Entries open;
    for (const AttemptId attempt : record.attempts) open.merge(in_force_for(attempt));
    std::erase_if(open, [&](std::uint32_t number) { return matched.contains(number); });
    if (lacks_tests(run_.plan.jobs[job], record)) matched.merge(open);
    for (auto test = record.cases.begin(); test != record.cases.end() && !open.empty(); ++test) {
      for (const std::uint32_t number : matching(open, run_.plan.jobs[job], test->test))
        matched.insert(open.extract(number));
    }
    unmatched.merge(open);
  }
  std::map<std::string, Strings> by_origin;
  for (const std::uint32_t number : unmatched) {
    const Skip& entry = run_.plan.skips[number];
    if (!matched.contains(number) && !entry.may_match_elsewhere)
      by_origin[entry.origin].push_back(entry.quarantine.value_or(""));
  }
  Strings lines;
  for (const auto& [origin, names] : by_origin)
    lines.push_back(suite::unmatched_quarantine_warning(origin, names, "no test of this run"));
  return lines;
}

}  // namespace coord::cluster
