#include "coordinator/store/findings.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace coord::store {
namespace {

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
      table += fmt::format("{:>11}", row[column]);
    table += fmt::format("  {}\n", row.back());
  }
  return table;
}

std::string key_as_json(const JobKey& key) {
  return fmt::format(R"("file": {}, "variant": {}, "part": {}, "arch": {})", json_quote(key.file),
                     json_quote(key.variant), key.part, json_quote(key.arch));
}

std::string as_json(const FileFinding& file) {
  const auto& peak = file.history.peak_device_bytes;
  return fmt::format(R"({{{}, "seconds": {:.6f}, "startup": {:.6f}, "tests": {}, "peak_device_bytes": {}}})",
                     key_as_json(file.key), file.history.work.count(), file.history.startup.count(),
                     file.tests, peak ? std::to_string(*peak) : "null");
}

std::string as_json(const TestFinding& finding) {
  const TestHistory& test = finding.test;
  return fmt::format(
      R"({{"id": {}, {}, "seconds": {:.6f}, "latest": {:.6f}, "usual": {:.6f}, "runs": {}, "failures": {}, "flakes": {}}})",
      json_quote(test.id), key_as_json(finding.key), test.expected.value_or(Seconds{}).count(),
      test.latest.count(), test.usual.count(), test.runs, std::popcount(test.red_runs), test.flakes());
}

template <class Finding>
std::string list_as_json(std::string_view name, const std::vector<Finding>& findings) {
  Strings items;
  for (const Finding& finding : findings) items.push_back("\n    " + as_json(finding));
  return fmt::format("  \"{}\": [{}]", name, join(items, ","));
}

}  // namespace

Findings findings_in(const History& history, std::size_t count) {
  Top<FileFinding> files(count);
  Top<TestFinding> slowest(count);
  Top<TestFinding> flakiest(count);
  Top<TestFinding> newly_slow(count);
  history.for_each_job([&](const JobKey& key, const JobHistory& job) {
    if (job.measured) files.add(job.work.count(), file_finding(key, job));
    for (const TestHistory& test : job.tests) {
      if (!test.present()) continue;
      if (test.expected && slowest.admits(test.expected->count()))
        slowest.add(test.expected->count(), {key, test});
      if (test.flakes() > 0) flakiest.add(test.flakes(), {key, test});
      if (test.newly_slow()) newly_slow.add((test.latest - test.usual).count(), {key, test});
    }
  });
  return {files.list(), slowest.list(), flakiest.list(), newly_slow.list()};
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
    return {std::to_string(flaky.test.flakes()), std::to_string(flaky.test.runs),
            label_of(flaky.test.id, flaky.key)};
  };
  const auto slowed_cells = [](const TestFinding& slowed) -> Strings {
    return {format_duration(slowed.test.latest), format_duration(slowed.test.usual),
            label_of(slowed.test.id, slowed.key)};
  };
  return join({table_of("Slowest files", {"time", "start-up", "tests", "GPU peak", "file"},
                        findings.slowest_files, file_cells),
               table_of("Slowest tests", {"time", "test"}, findings.slowest, slow_cells),
               table_of("Flakiest tests", {"flakes", "runs", "test"}, findings.flakiest, flaky_cells),
               table_of("Newly slow tests", {"latest", "usual", "test"}, findings.newly_slow, slowed_cells)},
              "\n");
}

std::string findings_as_json(const Findings& findings) {
  return fmt::format("{{\n  \"format\": 1,\n{},\n{},\n{},\n{}\n}}\n",
                     list_as_json("slowest_files", findings.slowest_files),
                     list_as_json("slowest", findings.slowest), list_as_json("flakiest", findings.flakiest),
                     list_as_json("newly_slow", findings.newly_slow));
}

}  // namespace coord::store
