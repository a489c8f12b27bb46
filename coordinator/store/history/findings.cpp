#include "coordinator/store/history/findings.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "coordinator/store/timings/timing_formats.hpp"

namespace coord::store {
namespace {

constexpr std::size_t column_width = 11;

/// Keeps the findings with the highest scores, and among equals the first.
template <class Finding>
class Top {
 public:
  explicit Top(std::size_t count) : count_(count) {}

  bool admits(double score) const {
    return best_.size() < count_ || (!best_.empty() && score > best_.rbegin()->first);
  }

  void add(double score, Finding finding) {
    best_.emplace(score, std::move(finding));
    if (best_.size() > count_) best_.erase(std::prev(best_.end()));
  }

  std::vector<Finding> list() const {
    std::vector<Finding> findings;
    findings.reserve(best_.size());
    for (const auto& [score, finding] : best_) findings.push_back(finding);
    return findings;
  }

 private:
  std::size_t count_;
  std::multimap<double, Finding, std::greater<>> best_;
};

FileFinding file_finding(const JobKey& key, const JobHistory& history) {
  return {.key = key,
          .history = {.work = history.work,
                      .startup = history.startup,
                      .peak_device_bytes = history.peak_device_bytes},
          .tests = static_cast<std::size_t>(std::ranges::count_if(history.tests, &TestHistory::present))};
}

std::string label_of(std::string name, const JobKey& key) {
  if (!key.variant.empty()) name += "@" + key.variant;
  if (!key.arch.empty()) name += " on " + key.arch;
  return replace_all(printable(name), "\n", "\\n");
}

/// The last column is a name. The others are figures, set to the right.
template <class Finding, class Cells>
std::string table_of(std::string_view title, const Strings& headings, const std::vector<Finding>& findings,
                     const Cells& cells_of) {
  if (findings.empty()) return fmt::format("{}: none\n", title);
  std::vector<Strings> rows{headings};
  for (const Finding& finding : findings) rows.push_back(cells_of(finding));
  std::string table = fmt::format("{}\n", title);
  for (const Strings& row : rows) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column)
      table += fmt::format("{:>{}}", row[column], column_width);
    table += fmt::format("  {}\n", row.back());
  }
  return table;
}

/// The test's name, and a line below it that says since when and where.
std::string with_past(const TestFinding& finding, std::size_t columns_before) {
  TestPast past = finding.past;
  past.architectures.clear();  // The label has it.
  const std::string nodes = describe_failure_places(past);
  const std::string story = describe_past(past) + (nodes.empty() ? "" : "; on " + nodes);
  return fmt::format("{}\n{:{}}    {}", label_of(finding.test.id, finding.key), "",
                     column_width * columns_before, replace_all(printable(story), "\n", "\\n"));
}

Json tally_json(const PastTally& tally) {
  return {{"runs", tally.runs}, {"failed", tally.failed}, {"flaky", tally.flaky}};
}

Json file_json(const FileFinding& file) {
  Json json = key_json(file.key);
  json["seconds"] = file.history.work;
  json["startup"] = file.history.startup;
  json["tests"] = file.tests;
  json["peak_device_bytes"] = file.history.peak_device_bytes;
  return json;
}

Json test_json(const TestFinding& finding) {
  const TestHistory& test = finding.test;
  Json json{{"id", test.id}};
  json.update(key_json(finding.key));
  json["seconds"] = test.expected.value_or(Seconds{});
  json["latest"] = test.latest;
  json["usual"] = test.usual;
  json["runs"] = test.runs;
  json["failures"] = std::popcount(test.red_runs);
  json["flakes"] = test.flakes();
  json["past"] = past_as_json(finding.past);
  return json;
}

}  // namespace

Findings findings_in(const History& history, std::size_t count) {
  Top<FileFinding> files(count);
  Top<TestFinding> slowest(count);
  Top<TestFinding> flakiest(count);
  Top<TestFinding> newly_slow(count);
  Top<TestFinding> failing(count);
  QuarantineAdviser adviser;
  const auto add_if_failing = [&](const JobKey& key, const TestHistory& test) {
    if (test.outcomes.passes > 0 || test.outcomes.empty()) return;
    const Streak latest = test.outcomes.streaks().back();
    const auto since = static_cast<double>(latest.first);
    if (latest.verdict == Verdict::failed && failing.admits(since)) failing.add(since, {key, test});
  };
  history.for_each_job([&](const JobKey& key, const JobHistory& job) {
    if (job.measured) files.add(job.work.count(), file_finding(key, job));
    add_if_failing(key, {.id = key.file, .outcomes = job.file_outcomes});
    for (const TestHistory& test : job.tests) {
      if (!test.present()) continue;
      if (test.expected && slowest.admits(test.expected->count()))
        slowest.add(test.expected->count(), {key, test});
      if (test.flakes() > 0 && flakiest.admits(test.flakes())) flakiest.add(test.flakes(), {key, test});
      if (test.newly_slow()) newly_slow.add((test.latest - test.usual).count(), {key, test});
      if ((test.red_runs & 1U) != 0) add_if_failing(key, test);
      adviser.consider(key, test);
    }
  });
  const auto with_pasts = [&](const Top<TestFinding>& top) {
    std::vector<TestFinding> found = top.list();
    for (TestFinding& one : found) one.past = history.past_of({{one.key.arch, one.test.outcomes.streaks()}});
    return found;
  };
  return {files.list(),           with_pasts(slowest), with_pasts(flakiest),
          with_pasts(newly_slow), with_pasts(failing), adviser.advice(history, count)};
}

std::string findings_as_tables(const Findings& findings) {
  const auto file_cells = [](const FileFinding& file) -> Strings {
    const JobHistory& job = file.history;
    return {format_duration(job.work), job.startup.count() > 0 ? format_duration(job.startup) : "-",
            file.tests > 0 ? std::to_string(file.tests) : "-",
            job.peak_device_bytes ? format_bytes(*job.peak_device_bytes) : "-",
            label_of(file.key.file, file.key)};
  };
  const auto slow_cells = [](const TestFinding& slow) -> Strings {
    return {format_duration(*slow.test.expected), label_of(slow.test.id, slow.key)};
  };
  const auto flaky_cells = [](const TestFinding& flaky) -> Strings {
    return {std::to_string(flaky.test.flakes()), std::to_string(flaky.test.runs), with_past(flaky, 2)};
  };
  const auto failing_cells = [](const TestFinding& failing) -> Strings {
    return {std::to_string(failing.past.failing_runs), with_past(failing, 1)};
  };
  const auto slowed_cells = [](const TestFinding& slowed) -> Strings {
    return {format_duration(slowed.test.latest), format_duration(slowed.test.usual),
            label_of(slowed.test.id, slowed.key)};
  };
  return join({table_of("Slowest files", {"time", "start-up", "tests", "GPU peak", "file"},
                        findings.slowest_files, file_cells),
               table_of("Slowest tests", {"time", "test"}, findings.slowest, slow_cells),
               table_of("Flakiest tests", {"flakes", "runs", "test"}, findings.flakiest, flaky_cells),
               table_of("Newly slow tests", {"latest", "usual", "test"}, findings.newly_slow, slowed_cells),
               table_of("Failing tests", {"runs", "test"}, findings.failing, failing_cells)},
              "\n") +
         advice_as_text(findings.quarantine);
}

std::string findings_as_json(const Findings& findings) {
  return pretty_json({{"format", 1},
                      {"slowest_files", json_array(findings.slowest_files, file_json)},
                      {"slowest", json_array(findings.slowest, test_json)},
                      {"flakiest", json_array(findings.flakiest, test_json)},
                      {"newly_slow", json_array(findings.newly_slow, test_json)},
                      {"failing", json_array(findings.failing, test_json)},
                      {"quarantine", advice_as_json(findings.quarantine)}});
}

Json past_as_json(const TestPast& past) {
  Json json = tally_json(past.tally);
  json["failing_since"] = past_run_json(past.failing_since);
  json["failing_runs"] = past.failing_runs;
  json["flaky_since"] = past_run_json(past.flaky_since);
  json["last_passed"] = past_run_json(past.last_passed);
  json["last_failed"] = past_run_json(past.last_failed);
  json["nodes"] = past.nodes;
  json["architectures"] = Json::object();
  for (const auto& [arch, tally] : past.architectures) json["architectures"][arch] = tally_json(tally);
  return json;
}

}  // namespace coord::store
