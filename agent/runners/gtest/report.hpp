#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agent/runners/gtest/cases.hpp"
#include "common/base/files.hpp"

namespace coord::runners {

/// What `--gtest_output=json:FILE` leaves, of a listing or of a run.
struct GtestReport {
  std::vector<GtestCase> cases;   ///< In the program's order.
  std::set<std::string> skipped;  ///< Full names.
};

/// Removes the file. Nothing if it is missing or is no such report.
std::optional<GtestReport> take_gtest_report(const fs::path& file);

/// Reads what `--gtest_list_tests` prints, for a program that writes no report where it is told to: one from
/// before GoogleTest 1.8.1, or one whose `main` sets that flag itself.
std::vector<GtestCase> parse_printed_listing(std::string_view output);

}  // namespace coord::runners
