#include "coordinator/report/reports.hpp"

#include <future>

#include "coordinator/report/formats.hpp"

namespace coord::report {

void write_reports(const RunRecord& run) {
  ensure(run.ended.has_value(), "reports are made of an ended run");
  const fs::path out = run.started.out;
  make_folders(out);
  const auto write = [&](const char* name, auto format) {
    AtomicFile file(out / name);
    format(run, file);
    file.commit();
  };
  // By importance, in case the disk fills up.
  write(junit_name, write_junit);
  // In a large run it takes as long as the other two.
  auto results = std::async(std::launch::async, [&] { write(results_name, write_results); });
  write(page_name, write_page);
  write(trace_name, write_trace);
  results.get();
}

std::string existing_log(const RunRecord& run, AttemptId attempt) {
  const std::string log = run.log_of(attempt);
  std::error_code ignored;
  return fs::exists(fs::path(run.started.out) / log, ignored) ? log : "";
}

}  // namespace coord::report
