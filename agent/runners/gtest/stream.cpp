#include "agent/runners/gtest/stream.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

constexpr std::size_t most_parts = 100;

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? parse_integer(text.substr(at + 1, 2), 16) : std::nullopt;
    bytes += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return bytes;
}

bool opens_with_line(const std::string& message, std::string_view line) {
  return message.substr(0, message.find('\n')) == line;
}

/// How the assertions of GoogleTest and gMock word a failure. A skip's message is the user's own.
bool is_worded_as_failure(const std::string& message) {
  constexpr std::array openings{"Expected equality of these values:\n",
                                "The difference between ",
                                "Death test: ",
                                "Actual function call count doesn't match ",
                                "Mock function called more times than expected",
                                "\nUnexpected mock function call",
                                "Uninteresting mock function call"};
  const bool compares = (message.starts_with("Expected: ") || message.starts_with("Value of: ")) &&
                        (contains(message, " Actual: ") || contains(message, ", actual: "));
  return compares || opens_with_line(message, "Failed") || contains(message, ") evaluates to false, where") ||
         std::ranges::any_of(openings, [&](const char* opening) { return message.starts_with(opening); });
}

/// The first few lines, as one.
std::string summary_of(std::string_view message) {
  constexpr std::size_t most_lines = 5;
  Strings lines;
  for (const std::string& line : split_lines(trim(message.substr(0, 1000)))) {
    if (line.empty() || lines.size() == most_lines) break;
    lines.emplace_back(trim(line));
  }
  return join(lines, " ");
}

/// Without the lines in which the default printer opens and closes the test, if it does.
std::string own_output(std::string output, const std::string& test) {
  const std::string opening = "[ RUN      ] " + test + "\n";
  if (const auto at = output.find(opening); at != std::string::npos) output.erase(0, at + opening.size());
  for (const char* closing : {"[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] "}) {
    const auto at = output.rfind(closing + test);
    if (at != std::string::npos && output.find('\n', at) == output.size() - 1) output.erase(at);
  }
  return output;
}

}  // namespace

std::string streamed_suite(const GtestCase& test) { return test.suite.substr(0, test.suite.find('\n')); }

std::string streamed_name(const GtestCase& test) {
  return streamed_suite(test) + "." + test.name.substr(0, test.name.find('\n'));
}

void GtestStream::on_output(std::string bytes) {
  output_ += bytes;
  if (output_.size() > 4 * limits::result_text_bytes)
    output_ = head_and_tail(output_, 2 * limits::result_text_bytes);
  news_.emplace_back(gtest_news::Printed{std::move(bytes)});
}

void GtestStream::on_line(std::string_view line) {
  constexpr std::string_view suite_start = "event=TestCaseStart&name=";
  constexpr std::string_view test_start = "event=TestStart&name=";
  if (line.starts_with(suite_start)) {
    suite_ = Scope{};
    suite_name_ = line.substr(suite_start.size());
    earlier_doubts_ = doubts_.size();
    news_.emplace_back(gtest_news::SuiteBegan{suite_name_});
    return;
  }
  if (line.starts_with(test_start)) {
    test_ = suite_name_ + "." + std::string(line.substr(test_start.size()));
    news_.emplace_back(gtest_news::TestBegan{*test_, own_output(output_, *test_)});
    return;
  }

  Fields fields;
  for (const std::string& field : split(line, '&')) {
    const auto sign = field.find('=');
    fields[field.substr(0, sign)] = percent_decoded(std::string_view(field).substr(sign + 1));
  }
  const std::string& event = fields["event"];
  const bool passed = fields["passed"] == "1";
  if (event == "TestPartResult") {
    on_part(fields);
  } else if (event == "TestEnd" && test_) {
    const auto milliseconds = parse_integer(replace_all(fields["elapsed_time"], "ms", ""));
    on_test_end(passed, Seconds(static_cast<double>(milliseconds.value_or(0)) / 1000));
  } else if (event == "TestCaseEnd" && suite_) {
    if (passed) doubts_.resize(earlier_doubts_);
    on_scope_end(*std::exchange(suite_, std::nullopt), passed);
    program_.accounted_for |= !passed;
    news_.emplace_back(gtest_news::SuiteEnded{});
  } else if (event == "TestProgramEnd") {
    on_program_end(passed);
  }
}

void GtestStream::on_part(Fields& fields) {
  Part part{.place = fields["file"].empty() ? "" : fields["file"] + ":" + fields["line"],
            .message = head_and_tail(fields["message"], limits::result_text_bytes)};
  if (opens_with_line(part.message, "Succeeded")) return;
  if (!test_ && is_failure(part)) return fail_outside({part});
  if (test_ && test_parts_.empty() && is_failure(part))
    news_.emplace_back(gtest_news::TestFailing{*test_, result_of(Outcome::failed, {part}, "")});
  std::vector<Part>& parts = test_ ? test_parts_ : suite_ ? suite_->parts : program_.parts;
  if (parts.size() == most_parts) parts.pop_back();
  parts.push_back(std::move(part));
}

void GtestStream::on_test_end(bool passed, Seconds duration) {
  const std::string name = *std::exchange(test_, std::nullopt);
  const std::vector<Part> parts = std::exchange(test_parts_, {});
  const std::string output = own_output(output_, name);
  const auto unclear = std::ranges::find_if(parts, [&](const Part& part) { return !is_skip(part); });
  Result result{.out = output};
  if (!passed && std::ranges::any_of(parts, [&](const Part& part) { return is_failure(part); })) {
    result = result_of(Outcome::failed, parts, output);
  } else if (!passed) {
    result = result_of(Outcome::skipped, parts, output);
    if (parts.empty() || unclear != parts.end())
      doubts_.push_back({name, parts.empty() ? name : unclear->place, result_of(Outcome::failed, parts, "")});
  }
  if (suite_) suite_->accounted_for |= is_red(result.outcome) || doubts_.size() > earlier_doubts_;
  result.duration = duration;
  output_.clear();
  news_.emplace_back(gtest_news::TestEnded{name, std::move(result)});
}

void GtestStream::on_scope_end(const Scope& scope, bool passed) {
  const bool only_skips = std::ranges::all_of(scope.parts, [&](const Part& part) { return is_skip(part); });
  if (!passed && (!scope.accounted_for || !only_skips)) fail_outside(scope.parts);
}

void GtestStream::on_program_end(bool passed) {
  on_scope_end(program_, passed);
  // A global set-up that skips keeps every test from starting.
  Result unstarted = error_result(error_type::not_run, "the program listed this test, but did not run it");
  unstarted.text = output_;
  if (passed && suite_name_.empty() && !program_.parts.empty())
    unstarted = result_of(Outcome::skipped, program_.parts, output_);
  news_.emplace_back(gtest_news::Finished{std::move(unstarted)});
}

void GtestStream::fail_outside(const std::vector<Part>& parts) {
  (suite_ ? *suite_ : program_).accounted_for = true;
  Result failure = result_of(Outcome::error, parts, output_);
  failure.message.insert(0, "a set-up or tear-down failed: ");
  news_.emplace_back(gtest_news::FailedOutside{std::move(failure)});
}

/// An exception has no place, and every skip has one.
bool GtestStream::is_failure(const Part& part) const {
  return part.place.empty() || contains(output_, part.place + ": Failure\n") ||
         (!is_skip(part) && is_worded_as_failure(part.message));
}

/// GoogleTest 1.10 prints no heading, but opens the message with one.
bool GtestStream::is_skip(const Part& part) const {
  return part.message.empty() || opens_with_line(part.message, "Skipped") ||
         contains(output_, part.place + ": Skipped\n");
}

Result GtestStream::result_of(Outcome outcome, const std::vector<Part>& parts, const std::string& output) {
  const std::string summary = parts.empty() ? "" : summary_of(parts.front().message);
  if (outcome == Outcome::skipped) {
    return {.outcome = outcome,
            .type = "gtest.skip",
            .message = summary.empty() ? "skipped" : summary,
            .out = output};
  }
  std::string text = output;
  for (const Part& part : parts) {
    if (!contains(output, part.message)) text += part.place + ": Failure\n" + part.message + "\n";
  }
  return {.outcome = outcome,
          .type = "gtest.failure",
          .message = summary.empty() ? "failed" : summary,
          .text = std::move(text)};
}

std::optional<GtestNews> GtestStream::take_events() {
  if (news_.empty()) return std::nullopt;
  GtestNews news = std::move(news_.front());
  news_.pop_front();
  return news;
}

}  // namespace coord::runners
