#pragma once

#include "common/base/files.hpp"
#include "coordinator/analysis/findings.hpp"

/// One writer per report. Each takes a run that has ended, and leaves committing the file to its caller.
namespace coord::report {

/// Of results.jsonl. Adding a key or a kind of line does not change it.
inline constexpr int results_format = 1;

void write_junit(const RunRecord& run, AtomicFile& file);
void write_results(const RunRecord& run, const analysis::Findings& findings, AtomicFile& file);
void write_page(const RunRecord& run, const analysis::Findings& findings, AtomicFile& file);
void write_trace(const RunRecord& run, AtomicFile& file);

/// The attempt's log, from the output folder; empty if it printed nothing.
std::string existing_log(const RunRecord& run, AttemptId attempt);

}  // namespace coord::report
