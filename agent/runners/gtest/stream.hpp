#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "agent/runners/gtest/cases.hpp"

namespace coord::runners {

namespace gtest_news {

struct Printed {
  std::string bytes;
};

/// Its set-up comes next.
struct SuiteBegan {
  std::string suite;
};

struct TestBegan {
  std::string name;  ///< As `streamed_name` has it.
  std::string output_so_far;
};

/// The running test has had a failure, and goes on.
struct TestFailing {
  std::string name;
  Result result;
};

struct TestEnded {
  std::string name;
  Result result;
};

/// Its tear-down is over.
struct SuiteEnded {};

/// In a set-up or tear-down.
struct FailedOutside {
  Result result;
};

/// The global tear-down is over, and the report is written.
struct Finished {
  Result unstarted;  ///< For the tests that never began.
};

}  // namespace gtest_news

using GtestNews = std::variant<gtest_news::Printed, gtest_news::SuiteBegan, gtest_news::TestBegan,
                               gtest_news::TestEnded, gtest_news::SuiteEnded, gtest_news::FailedOutside,
                               gtest_news::Finished, gtest_news::TestFailing>;

/// The stream does not escape names, so a line break ends one.
std::string streamed_name(const GtestCase& test);
std::string streamed_suite(const GtestCase& test);

/// A test that was given as skipped, and may have failed instead.
struct DoubtfulSkip {
  std::string name;
  std::string place;  ///< In the source. One line does not both skip and fail.
  Result as_failure;
};

/// Turns the lines of `--gtest_stream_result_to`, and what the program prints beside them, into news.
///
/// The stream says only that a test did not pass. It failed if one of its messages has the form or the
/// printed heading of a failure. Otherwise it counts as skipped, and is in doubt until a heading or its
/// suite's end bears that out.
class GtestStream {
 public:
  void on_output(std::string bytes);
  void on_line(std::string_view line);

  std::optional<GtestNews> take_events();
  const std::vector<DoubtfulSkip>& doubts() const { return doubts_; }

 private:
  using Fields = std::map<std::string, std::string>;

  /// What one assertion or skip said.
  struct Part {
    std::string place;
    std::string message;
  };

  /// A suite, or the whole program.
  struct Scope {
    std::vector<Part> parts;     ///< From outside its tests.
    bool accounted_for = false;  ///< It holds a failure or a doubt, so its own failure is no news.
  };

  void on_part(Fields& fields);
  void on_test_end(bool passed, Seconds duration);
  void on_scope_end(const Scope& scope, bool passed);
  void on_program_end(bool passed);
  void fail_outside(const std::vector<Part>& parts);
  bool is_failure(const Part& part) const;
  bool is_skip(const Part& part) const;
  static Result result_of(Outcome outcome, const std::vector<Part>& parts, const std::string& output);

  Scope program_;
  std::optional<Scope> suite_;
  std::string suite_name_;
  std::optional<std::string> test_;
  std::vector<Part> test_parts_;
  std::string output_;  ///< Since the last test ended.
  std::vector<DoubtfulSkip> doubts_;
  std::size_t earlier_doubts_ = 0;  ///< From before this suite.
  std::deque<GtestNews> news_;
};

}  // namespace coord::runners
