#include "agent/runners/ctest/judge.hpp"

#include "agent/runners/ctest/cmake_regex.hpp"
#include "common/base/error.hpp"
#include "common/model/ctest_start.hpp"

namespace coord::runners {
namespace {

constexpr std::size_t longest_searched_output = std::size_t{256} << 20U;

Result ctest_skip(std::string reason) {
  return {.outcome = Outcome::skipped, .type = "ctest.skip", .message = std::move(reason)};
}

Result ctest_failure(std::string reason) {
  return {.outcome = Outcome::failed, .type = "ctest.failure", .message = std::move(reason)};
}

}  // namespace

std::optional<Result> unstarted_ctest_result(const CtestTest& test, const fs::path& root,
                                             const fs::path& cwd) {
  std::error_code ignored;
  // CTest fails even a disabled test for this.
  if (!fs::is_directory(cwd, ignored))
    return error_result(error_type::collection,
                        fmt::format("its WORKING_DIRECTORY {} is missing", cwd.string()));
  if (test.disabled) return ctest_skip("disabled");
  if (!test.cannot_start.empty()) return error_result(error_type::collection, test.cannot_start);
  for (const std::string& required : test.required_files) {
    const fs::path file = cwd / ctest_text(test, root, required);
    if (!fs::exists(file, ignored))
      return error_result(error_type::collection,
                          fmt::format("{} is missing, which it has in REQUIRED_FILES", file.string()));
  }
  return std::nullopt;
}

std::optional<Seconds> CtestJudge::on_output(std::string_view bytes) {
  const bool may_change_timeout = !timeout_changed_ && !test_.timeout_expressions.empty();
  if (!may_change_timeout && test_.pass_expressions.empty() && test_.fail_expressions.empty() &&
      test_.skip_expressions.empty())
    return std::nullopt;
  too_long_ = too_long_ || output_.size() > longest_searched_output;
  if (too_long_) return std::nullopt;
  for (const char byte : bytes) byte == '\n' || byte == '\0' ? end_line() : output_.push_back(byte);
  if (!may_change_timeout || !first_found(test_.timeout_expressions)) return std::nullopt;
  timeout_changed_ = true;
  return timeout_ = test_.timeout_after_match;
}

void CtestJudge::end_line() {
  while (output_.ends_with('\r')) output_.pop_back();
  output_ += '\n';
}

Result CtestJudge::verdict(const CommandEnd& end) {
  const std::string how = "the test " + describe_end(end, timeout_);
  if (!end.status) return error_result(error_type::timeout, how);
  if (end.status->signal()) return error_result(error_type::crash, how);
  if (too_long_) {
    return error_result(error_type::exit,
                        fmt::format("it printed over {}, too much to search for its expressions",
                                    format_bytes(longest_searched_output)));
  }
  if (!output_.empty() && !output_.ends_with('\n')) output_ += '\n';
  if (end.status->code() == test_.skip_code) return ctest_skip(how + " (SKIP_RETURN_CODE)");
  if (const auto found = first_found(test_.skip_expressions))
    return ctest_skip(fmt::format("its output matches {} (SKIP_REGULAR_EXPRESSION)", json_quote(*found)));
  const auto failure = failure_of(*end.status);
  if (failure.has_value() == test_.will_fail) return {};
  return ctest_failure(failure.value_or("it passed, though it has WILL_FAIL"));
}

std::optional<std::string> CtestJudge::failure_of(ExitStatus status) const {
  if (const auto found = first_found(test_.fail_expressions))
    return fmt::format("its output matches {} (FAIL_REGULAR_EXPRESSION)", json_quote(*found));
  if (test_.pass_expressions.empty())
    return status.ok() ? std::nullopt : std::optional("the test " + status.describe());
  if (first_found(test_.pass_expressions)) return std::nullopt;
  return fmt::format("its output does not match {} (PASS_REGULAR_EXPRESSION)",
                     json_quote(join(test_.pass_expressions, ";")));
}

std::optional<std::string> CtestJudge::first_found(const Strings& expressions) const {
  for (const std::string& expression : expressions) {
    if (cmake_regex_finds(expression, output_)) return expression;
  }
  return std::nullopt;
}

}  // namespace coord::runners
