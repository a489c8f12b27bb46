#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/runners/gtest/report.hpp"
#include "common/base/child.hpp"

namespace coord::runners {

/// Tests of one listing, in its order.
using GtestBatch = std::vector<const GtestCase*>;

/// How a GoogleTest program is started, such that it runs the chosen tests once each and in its listed order.
class GtestCommand {
 public:
  using Capture = std::function<Captured(ChildOptions)>;

  /// `folder` is for its flags and reports, and `capture` runs its listings.
  GtestCommand(Strings command, fs::path folder, Capture capture);

  bool runs_disabled_tests() const;

  /// Asks the program for its tests. If the answer is `ok()`, they are in `cases()`.
  Captured list();
  const std::vector<GtestCase>& cases() const { return cases_; }
  /// What it printed meanwhile.
  const std::string& listed() const { return listed_; }

  /// The flags that select `batch`. Shortens it if the program has no way to be told of so many tests.
  Strings choosing(GtestBatch& batch);
  /// Shortens `batch` likewise.
  ChildOptions running(GtestBatch& batch);
  /// That of the last run. Nothing if it did not get that far, or if the user has the report go elsewhere.
  std::optional<GtestReport> take_report() const { return take_gtest_report(report_file()); }

 private:
  std::vector<GtestCase> printed_cases() const;
  std::string filter_for(const GtestBatch& batch) const;
  const std::string& flag_file_option();
  ChildOptions with(const Strings& flags) const;
  fs::path report_file() const { return folder_ / "gtest-report.json"; }
  fs::path flag_file() const { return folder_ / "gtest-flags"; }
  std::string report_flag() const { return "--gtest_output=json:" + report_file().string(); }

  Strings words_;
  fs::path folder_;
  Capture capture_;
  std::vector<GtestCase> cases_;
  std::string listed_;
  std::optional<std::string> flag_file_option_;  ///< Empty if the program takes none.
};

}  // namespace coord::runners
