#include <algorithm>
#include <map>
#include <set>

#include "coordinator/record/empty_job.hpp"
#include "coordinator/report/formats.hpp"
#include "coordinator/report/junit/junit_writer.hpp"
#include "coordinator/report/junit/piece_check.hpp"
#include "coordinator/report/reports.hpp"

namespace coord::report {
namespace {

/// The cases of one file and variant.
struct FileSuite {
  std::string file;
  std::map<JobId, std::vector<const CaseRecord*>> jobs;
  Tally tally;
  Strings warnings;
};

/// CI systems know no failure that does not count, so it becomes a skip that holds the failure's text.
Result quarantined_result(const RunRecord& run, const CaseRecord& test) {
  Result result = test.result();
  if (!contains(result.text, first_line(result.message))) result.text = result.message + "\n\n" + result.text;
  result.outcome = Outcome::skipped;
  result.type = quarantine_type;
  result.message = "quarantined: " + run.quarantine_of(test).reason;
  return result;
}

/// In name order, so that the report does not depend on how the run was scheduled.
std::map<std::string, FileSuite> suites_by_label(const RunRecord& run) {
  std::map<std::string, FileSuite> suites;
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const Job& job = run.plan.jobs[id];
    const auto suite_of = [&](const std::string& file) -> FileSuite& {
      FileSuite& suite = suites[job.with_variant(file)];
      suite.file = file;
      suite.jobs.try_emplace(id);
      return suite;
    };
    for (const CaseRecord& test : run.jobs[id].cases) {
      FileSuite& suite = suite_of(job.file_of(test.test.id));
      suite.jobs[id].push_back(&test);
      test.quarantined() ? suite.tally.add(quarantined_result(run, test)) : suite.tally.add(test.result());
    }
    if (run.jobs[id].piece_view) suite_of(job.file());
    for (const std::string& warning : run.jobs[id].warnings) suite_of(job.file()).warnings.push_back(warning);
  }
  return suites;
}

/// The schema has properties for suites only, so each one repeats those of the run.
std::vector<Property> run_properties(const RunRecord& run) {
  constexpr std::size_t most_caveats = 5;
  std::vector<Property> properties;
  if (const auto& shard = run.plan.shard)
    properties = {{shard_property, fmt::format("{}/{}", shard->index, shard->count)},
                  {plan_property, shard->digest}};
  for (std::size_t at = 0; at < std::min(run.caveats.size(), most_caveats); ++at)
    properties.push_back({caveat_property, run.caveats[at]});
  return properties;
}

SuiteHead head_of(const RunRecord& run, const std::string& label, const FileSuite& suite) {
  std::set<std::string> nodes;
  Seconds first_start = run.latest;
  bool is_empty = true;
  for (const auto& [job, cases] : suite.jobs) {
    is_empty = is_empty && had_nothing_to_run(run.plan.jobs[job], run.jobs[job]);
    for (const AttemptId attempt : run.jobs[job].attempts) {
      nodes.insert(run.node_of(attempt).name());
      first_start = std::min(first_start, run.attempts.at(attempt).started.at);
    }
  }
  std::vector<Property> properties = run_properties(run);
  for (const auto& [job, cases] : suite.jobs) {
    const auto& view = run.jobs[job].piece_view;
    const auto& piece = run.plan.jobs[job].launch.selection.piece;
    if (!piece || run.plan.jobs[job].label() != label) continue;
    const auto is_skip = [](const CaseRecord* test) { return test->result().outcome == Outcome::skipped; };
    if (view && !(view->own.empty() && view->others.empty())) {
      std::ranges::move(piece_properties(*piece, *view), std::back_inserter(properties));
    } else if (!cases.empty() && std::ranges::all_of(cases, is_skip)) {
      properties.push_back(skipped_piece_property(*piece));
    }
  }
  if (is_empty) properties.push_back({empty_property, "true"});
  return {.name = label,
          .file = suite.file,
          .hostname = join({nodes.begin(), nodes.end()}, ","),
          .timestamp = format_utc(run.started.unix_time + first_start),
          .properties = std::move(properties),
          .tally = suite.tally};
}

/// The machine is the first thing to ask about a red case, and JUnit has no attribute for it.
std::string whereabouts(const RunRecord& run, const CaseRecord& test) {
  const auto& attempt = test.tries.back().attempt;
  if (!test.red() || !attempt) return "";
  const std::string log = existing_log(run, *attempt);
  return fmt::format("[coord] ran on {}{}\n", run.place_of(*attempt), log.empty() ? "" : "; log: " + log);
}

/// CI systems want a path from the top of the checkout, which is where coord.toml usually is.
std::string location_of(const RunRecord& run, const std::string& file) {
  const fs::path root = run.started.setup.root;
  return root.is_absolute() ? file : (root / file).lexically_normal().string();
}

void write_cases(const RunRecord& run, const Job& job, const std::vector<const CaseRecord*>& cases,
                 const std::string& file, JunitWriter& writer) {
  for (const CaseRecord* record : cases) {
    const CaseRecord& test = *record;
    const auto as_skip = test.quarantined() ? std::optional(quarantined_result(run, test)) : std::nullopt;
    std::vector<const Result*> earlier;
    for (const Try& each : test.tries) {
      if (&each != &test.tries.back() && is_red(each.result.outcome)) earlier.push_back(&each.result);
    }
    writer.write_case({.classname = test.test.classname,
                       .name = job.with_variant(test.test.name),
                       .file = file,
                       .line = test.test.line,
                       .result = as_skip ? *as_skip : test.result(),
                       .earlier = std::move(earlier),
                       .note = whereabouts(run, test)});
  }
}

/// A run that stopped before it knew its tests has no red case of its own, and must not look green.
std::optional<Result> error_of_run(const RunRecord& run) {
  const ExitCode code = run.exit_code();
  if (run.counts.red() > 0 || code == ExitCode::success || code == ExitCode::nothing_selected)
    return std::nullopt;
  return error_result(error_type::not_run, "the run did not finish: " + run.ended->reason);
}

}  // namespace

void write_junit(const RunRecord& run, AtomicFile& file) {
  const auto suites = suites_by_label(run);
  const std::optional<Result> error = error_of_run(run);
  Tally own;
  if (error) own.add(*error);
  Tally total = own;
  for (const auto& [label, suite] : suites) total.add(suite.tally);

  begin_junit(file, total);
  const auto options = cli::parse<ReportOptions>(run.started.arguments);
  JunitWriter writer(file, options.junit_locations ? Locations::include : Locations::omit);
  for (const auto& [label, suite] : suites) {
    writer.begin_suite(head_of(run, label, suite));
    for (const auto& [job, cases] : suite.jobs)
      write_cases(run, run.plan.jobs[job], cases, location_of(run, suite.file), writer);
    writer.end_suite("",
                     suite.warnings.empty() ? "" : "warning: " + join(suite.warnings, "\nwarning: ") + "\n");
  }
  // An empty shard still has to say which one it is.
  if (error || suites.empty()) {
    writer.begin_suite({.name = "coord", .properties = run_properties(run), .tally = own});
    if (error) writer.write_case({.classname = "coord", .name = "run", .result = *error});
    writer.end_suite("", "");
  }
  end_junit(file);
}

}  // namespace coord::report
