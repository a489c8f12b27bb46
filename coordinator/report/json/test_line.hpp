#pragma once

#include "coordinator/analysis/case_ref.hpp"
#include "coordinator/report/json/json_text.hpp"

namespace coord::report {

/// The line of a settled test in results.jsonl and live.jsonl. `standing` may be empty.
void add_test_line(JsonText& json, const RunRecord& run, analysis::CaseRef test, std::string_view standing);

}  // namespace coord::report
