#include "coordinator/store/timings/timings.hpp"

#include <algorithm>
#include <unordered_set>

#include "common/base/error.hpp"
#include "coordinator/store/timings/timing_formats.hpp"

namespace coord::store {
namespace {

/// One file's tests may be divided among shards. A shard's time for the file may already allow for that.
void add_missing_tests(FileTiming& file, const std::vector<TestTiming>& tests) {
  if (file.tests.empty() || tests.empty()) return;
  std::unordered_set<std::string> ids;
  for (const TestTiming& test : file.tests) ids.insert(test.id);
  for (const TestTiming& test : tests) {
    if (!ids.contains(test.id)) file.tests.push_back(test);
  }
  Seconds sum{};
  for (const TestTiming& test : file.tests) sum += test.seconds;
  file.seconds = std::max(file.seconds, sum);
}

Json gpu_use_json(const GpuUse& use) {
  Json json{{"source", use.source},   {"selection", use.selection},   {"seconds", use.work},
            {"workers", use.workers}, {"contention", use.contention}, {"skips", use.skips},
            {"tests", use.tests}};
  if (!use.load) return json;
  json["load"] = {{"device_bytes", use.load->device_bytes},
                  {"busy_percent", use.load->busy_percent},
                  {"core_percent", use.load->core_percent},
                  {"host_bytes", use.load->host_bytes}};
  return json;
}

Json export_file(const FileTiming& file) {
  Json json = key_json(file.key);
  json["seconds"] = file.seconds;
  json["startup"] = file.startup;
  if (file.peak_device_bytes) json["peak_device_bytes"] = *file.peak_device_bytes;
  if (file.gpu_use) json["gpu_use"] = gpu_use_json(*file.gpu_use);
  if (file.order_matters) json["order_matters"] = true;
  // Appended, since setting a key searches all the others.
  auto& tests = (json["tests"] = Json::object()).get_ref<Json::object_t&>();
  tests.reserve(file.tests.size());
  for (const TestTiming& test : file.tests) tests.emplace_back(test.id, test.seconds);
  return json;
}

}  // namespace

Json key_json(const JobKey& key) {
  return {{"file", key.file}, {"variant", key.variant}, {"part", key.part}, {"arch", key.arch}};
}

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
  std::string text = read_file(path);
  // XML names its own encoding.
  const auto opening = text.find_first_of("<{[");
  std::optional<junit::Report> report;
  if (opening != std::string::npos && text[opening] == '<') {
    report = junit::parse_report(std::exchange(text, {}), path.string());
  } else if (text = as_text(std::move(text), path); trim(text).empty()) {
    throw Error("{} is empty. Give a file with timings", path.string());
  }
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
      later.order_matters |= file.order_matters;
      file = std::move(later);
    }
  }
  all.files = std::move(builder).finish();
  return all;
}

std::string export_timings(const Timings& timings) {
  return pretty_json({{"coord_history", export_format},
                      {"node_speeds", timings.node_speeds},
                      {"jobs", json_array(timings.files, export_file)}});
}

}  // namespace coord::store
