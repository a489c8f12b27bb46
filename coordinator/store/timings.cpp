#include "coordinator/store/timings.hpp"

#include <unordered_set>

#include "common/base/error.hpp"
#include "coordinator/store/timing_formats.hpp"

namespace coord::store {
namespace {

/// Other tools divide one file's tests among shards.
void add_missing_tests(FileTiming& file, const std::vector<TestTiming>& tests) {
  if (file.tests.empty() || tests.empty()) return;
  std::unordered_set<std::string> ids;
  for (const TestTiming& test : file.tests) ids.insert(test.id);
  for (const TestTiming& test : tests) {
    if (ids.contains(test.id)) continue;
    file.tests.push_back(test);
    file.seconds += test.seconds;
  }
}

std::string export_file(const FileTiming& file) {
  const JobKey& key = file.key;
  std::string json = fmt::format(
      R"(    {{"file": {}, "variant": {}, "part": {}, "arch": {}, "seconds": {:.6f}, "startup": {:.6f}, )",
      json_quote(key.file), json_quote(key.variant), key.part, json_quote(key.arch), file.seconds.count(),
      file.startup.count());
  if (file.peak_device_bytes) json += fmt::format(R"("peak_device_bytes": {}, )", *file.peak_device_bytes);
  Strings tests;
  for (const TestTiming& test : file.tests)
    tests.push_back(fmt::format("\n      {}: {:.6f}", json_quote(test.id), test.seconds.count()));
  return json + "\"tests\": {" + join(tests, ",") + "}}";
}

}  // namespace

FileTiming& TimingsBuilder::file(const JobKey& key) {
  const auto [entry, is_new] = files_.try_emplace(key);
  if (is_new) entry->second.key = key;
  return entry->second;
}

void TimingsBuilder::add_test(const JobKey& key, std::string id, Seconds seconds) {
  FileTiming& timing = file(key);
  timing.seconds += seconds;
  timing.tests.push_back({std::move(id), seconds});
}

std::vector<FileTiming> TimingsBuilder::finish() && {
  std::vector<FileTiming> files;
  files.reserve(files_.size());
  for (auto& [key, timing] : files_) files.push_back(std::move(timing));
  return files;
}

Timings read_timings(const fs::path& path, const std::optional<std::string>& table) {
  std::string text = read_text(path);
  if (trim(text).empty()) throw Error("{} is empty. Give a file with timings", path.string());

  std::optional<junit::Report> report;
  if (trim(text).starts_with('<')) report = junit::parse_report(std::exchange(text, {}), path.string());
  try {
    Timings timings = report ? timings_from_junit(*report) : timings_from_json(text, table);
    for (std::string& warning : timings.warnings) warning = fmt::format("{}: {}", path.string(), warning);
    return timings;
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

Timings combined(const std::vector<Timings>& sources) {
  Timings all;
  TimingsBuilder builder;
  for (const Timings& source : sources) {
    for (const auto& [name, speed] : source.node_speeds) all.node_speeds[name] = speed;
    for (FileTiming later : source.files) {
      FileTiming& file = builder.file(later.key);
      add_missing_tests(later, file.tests);
      file = std::move(later);
    }
  }
  all.files = std::move(builder).finish();
  return all;
}

std::string export_timings(const Timings& timings) {
  Strings nodes;
  for (const auto& [name, speed] : timings.node_speeds)
    nodes.push_back(fmt::format("{}: {:.3f}", json_quote(name), speed));
  Strings files;
  for (const FileTiming& file : timings.files) files.push_back("\n" + export_file(file));
  return fmt::format("{{\n  \"coord_history\": {},\n  \"node_speeds\": {{{}}},\n  \"jobs\": [{}\n  ]\n}}\n",
                     export_format, join(nodes, ", "), join(files, ","));
}

}  // namespace coord::store
