#pragma once

#include <array>

#include "common/base/files.hpp"
#include "common/cli/options.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::report {

inline constexpr const char* junit_name = "junit.xml";
inline constexpr const char* results_name = "results.jsonl";
inline constexpr const char* page_name = "report.html";
inline constexpr const char* trace_name = "trace.json";
inline constexpr std::array report_names{junit_name, results_name, page_name, trace_name};

/// They are read from the run's record.
struct ReportOptions {
  bool junit_locations = false;
  cli::Given<std::string> baseline;

  cli::Table table() {
    return {
        {"Files",
         {{"junit-locations", "", "Add each case's file and line to junit.xml", &junit_locations},
          {"baseline", "RUN|FILE", "Tell new failures from those of this run or JUnit file", &baseline}}}};
  }
};

/// Writes every report of an ended run into `run.started.out`, each one atomically. Throws an `Error` that
/// names the first file that could not be written.
void write_reports(const RunRecord& run);

}  // namespace coord::report
