#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/model/test.hpp"

/// Reads the lines that GoogleTest prints. A mark can stand in the middle of one, after a test's own output.
namespace coord::runners::gtest_output {

/// The heading that comes before a suite's set-up.
bool opens_suite(std::string_view line, std::string_view suite);
bool starts_test(std::string_view line, std::string_view full_name);
bool reports_failure(std::string_view line);
/// The line that follows the last tear-down.
bool ends_session(std::string_view line);

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string_view before;  ///< The test's own output on that line.
};
std::optional<Verdict> verdict_on(std::string_view line, std::string_view full_name);

/// Takes the message and the failure text from what the test printed.
Result result_of(Outcome outcome, const std::string& output);

}  // namespace coord::runners::gtest_output
