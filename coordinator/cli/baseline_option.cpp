#include "coordinator/cli/baseline_option.hpp"

#include <algorithm>
#include <set>

#include "common/junit/reader.hpp"
#include "coordinator/analysis/case_ref.hpp"
#include "coordinator/report/junit/junit_writer.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/config/options.hpp"

namespace coord::commands {
namespace {

BaselineOutcome outcome_of(const Result& result, bool is_flaky) {
  if (analysis::was_not_reached(result)) return BaselineOutcome::not_run;
  if (is_red(result.outcome) || result.type == report::quarantine_type) return BaselineOutcome::failed;
  if (!is_pass(result.outcome)) return BaselineOutcome::skipped;
  return is_flaky ? BaselineOutcome::flaky : BaselineOutcome::passed;
}

void add_case(Baseline& baseline, const std::string& suite, const TestCase& test, const Result& result,
              bool is_flaky) {
  std::vector<BaselineClass>& classes = baseline.classes;
  if (classes.empty() || classes.back().suite != suite || classes.back().classname != test.classname)
    classes.push_back({.suite = suite, .classname = test.classname});
  classes.back().cases.push_back(
      {test.name, outcome_of(result, is_flaky), is_red(result.outcome) ? result.type : ""});
}

void add_junit(Baseline& baseline, const fs::path& file) {
  const junit::Report report = junit::read_report(file);
  for (const junit::Suite& suite : report.suites) {
    for (const junit::Case& entry : suite.cases)
      add_case(baseline, suite.name, entry.test, entry.result, !entry.earlier.empty());
  }
}

void add_run(Baseline& baseline, const fs::path& folder) {
  const RunRecord run = store::read_run(store::journal_in(folder));
  baseline.name = run.started.id;
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const Job& job = run.plan.jobs[id];
    for (const CaseRecord& record : run.jobs[id].cases) {
      if (!record.settled) continue;
      add_case(baseline, job.with_variant(job.file_of(record.test.id)),
               {.classname = record.test.classname, .name = job.with_variant(record.test.name)},
               record.result(), record.flaky());
    }
  }
}

void add_named(Baseline& baseline, const fs::path& state) {
  const fs::path path = baseline.name;
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_directory(path, ignored) &&
      store::journal_in(path.parent_path()) != path)
    return add_junit(baseline, path);
  // An output folder may come from another machine, without its run.
  if (fs::exists(path / report::junit_name, ignored)) return add_junit(baseline, path / report::junit_name);
  add_run(baseline, store::find_run(state, baseline.name));
}

void note_selection(Baseline& baseline, const cli::Arguments& arguments) {
  const auto options = cli::parse<suite::SuiteOptions>(arguments);
  const auto names_test = [](const std::string& word) { return contains(word, "::"); };
  const auto selects = [](const std::string& word) {
    constexpr std::array starts{
        "-k", "-m", "--deselect", "--ignore", "--lf", "--last-failed", "--gtest_filter"};
    return std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
  };
  baseline.run_has_all_tests = !options.k.is_set() && !options.m.is_set() && !options.last_failed &&
                               !options.only_skipped.is_set() && !options.shard &&
                               std::ranges::none_of(arguments.operands, names_test) &&
                               std::ranges::none_of(arguments.after_dashes, selects);
  baseline.run_has_all_files = !options.include.is_set() && !options.exclude.is_set() &&
                               !options.first.is_set() && !options.last.is_set();
}

/// coord names a suite after its file. pytest starts a class name with the module's path.
bool has_file_below(const fs::path& root, const BaselineClass& group) {
  std::error_code ignored;
  if (fs::is_regular_file(root / group.suite.substr(0, group.suite.rfind('@')), ignored)) return true;
  fs::path module = root;
  return std::ranges::any_of(split(group.classname, '.'), [&](const std::string& word) {
    return fs::is_regular_file((module /= word).string() + ".py", ignored);
  });
}

}  // namespace

Baseline read_baseline(const cli::RawValue& option, const fs::path& state, const fs::path& root,
                       const cli::Arguments& arguments) {
  Baseline baseline{.name = option.texts.back()};
  constexpr std::string_view kinds = "a JUnit file, a run's output folder or a run's id";
  if (baseline.name.empty()) option.refuse(kinds);
  try {
    add_named(baseline, state);
  } catch (const Error& error) {
    throw Error("{}: {}. Name {}", option.origin, error.what(), kinds);
  }
  const auto has_run_a_test = [](const BaselineClass& group) {
    return std::ranges::any_of(
        group.cases, [](const BaselineCase& entry) { return entry.outcome != BaselineOutcome::not_run; });
  };
  if (std::ranges::none_of(baseline.classes, has_run_a_test))
    throw Error("{}: {} has no test that ran. Name a run that got further", option.origin, baseline.name);
  note_selection(baseline, arguments);
  baseline.has_file_of_suite = std::ranges::any_of(
      baseline.classes, [&](const BaselineClass& group) { return has_file_below(root, group); });
  return baseline;
}

void require_same_suite(const Baseline& baseline, const Strings& files) {
  // Only Python's tests are named after their files.
  if (baseline.has_file_of_suite || files.empty() ||
      !std::ranges::all_of(files, [](const std::string& file) { return file.ends_with(".py"); }))
    return;
  std::set<std::string> modules;
  for (const std::string& file : files) modules.insert(fs::path(file).stem());
  for (const BaselineClass& group : baseline.classes) {
    Strings words = split(group.classname.empty() ? group.cases.front().name : group.classname, '.');
    words.push_back(fs::path(group.suite.substr(0, group.suite.rfind('@'))).stem());
    if (std::ranges::any_of(words, [&](const std::string& word) { return modules.contains(word); })) return;
  }
  const BaselineClass& first = baseline.classes.front();
  throw Error(
      "the baseline {} is of another suite: none of its tests, such as {}, is in a file of this one, such as "
      "{}. Name a run or a JUnit file of the same suite",
      baseline.name, printable(first.classname + "::" + first.cases.front().name), files.front());
}

}  // namespace coord::commands
