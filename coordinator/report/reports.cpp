#include "coordinator/report/reports.hpp"

#include <future>

#include "coordinator/report/formats.hpp"

namespace coord::report {

void write_reports(const RunRecord& run) {
  ensure(run.ended.has_value(), "reports are made of an ended run");
  const fs::path out = run.started.out;
  make_folders(out);
  const auto write = [&](const char* name, auto format, const auto&... more) {
    AtomicFile file(out / name);
    format(run, more..., file);
    file.commit();
  };
  auto analysed = std::async(std::launch::async, analysis::findings_of, std::cref(run));
  // By importance, in case the disk fills up.
  write(junit_name, write_junit);
  const analysis::Findings findings = analysed.get();
  auto results = std::async(std::launch::async, [&] { write(results_name, write_results, findings); });
  write(page_name, write_page, findings);
  write(trace_name, write_trace);
  results.get();
}

std::string existing_log(const RunRecord& run, AttemptId attempt) {
  const std::string log = run.log_of(attempt);
  std::error_code ignored;
  return fs::exists(fs::path(run.started.out) / log, ignored) ? log : "";
}

}  // namespace coord::report
