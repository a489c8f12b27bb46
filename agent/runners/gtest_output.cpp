#include "agent/runners/gtest_output.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace coord::runners::gtest_output {
namespace {

/// Where `mark` stands before this very name, and not before a longer one.
std::optional<std::size_t> find_mark(std::string_view line, std::string_view mark, std::string_view name) {
  const auto at = line.rfind(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = line.substr(at + mark.size());
  return rest.substr(0, rest.find_first_of(" ,\n")) == name ? std::optional(at) : std::nullopt;
}

/// The few lines after "file.cpp:12: Failure", as one.
std::string message_after(const std::string& output, std::string_view heading) {
  constexpr std::size_t most_lines = 5;
  const auto at = output.find(heading);
  if (at == std::string::npos) return "";
  Strings lines;
  for (const std::string& line : split_lines(std::string_view(output).substr(at + heading.size(), 1000))) {
    if (line.empty() || reports_failure(line) || lines.size() == most_lines) break;
    lines.emplace_back(trim(line));
  }
  return join(lines, " ");
}

}  // namespace

bool opens_suite(std::string_view line, std::string_view suite) {
  return contains(line, "[----------] ") && !contains(line, " ms total)") && find_mark(line, " from ", suite);
}

bool starts_test(std::string_view line, std::string_view full_name) {
  return find_mark(line, "[ RUN      ] ", full_name).has_value();
}

bool reports_failure(std::string_view line) { return trim(line).ends_with(": Failure"); }

bool ends_session(std::string_view line) {
  return contains(line, "[==========] ") && contains(line, " ran.");
}

std::optional<Verdict> verdict_on(std::string_view line, std::string_view full_name) {
  constexpr std::array<std::pair<std::string_view, Outcome>, 3> marks{{{"[       OK ] ", Outcome::passed},
                                                                       {"[  FAILED  ] ", Outcome::failed},
                                                                       {"[  SKIPPED ] ", Outcome::skipped}}};
  for (const auto& [mark, outcome] : marks) {
    if (const auto at = find_mark(line, mark, full_name)) return Verdict{outcome, line.substr(0, *at)};
  }
  return std::nullopt;
}

Result result_of(Outcome outcome, const std::string& output) {
  if (outcome == Outcome::passed) return {.out = output};
  if (outcome == Outcome::skipped) {
    const std::string reason = message_after(output, ": Skipped\n");
    return {.outcome = outcome,
            .type = "gtest.skip",
            .message = reason.empty() ? "skipped" : reason,
            .out = output};
  }
  const std::string cause = message_after(output, ": Failure\n");
  return {.outcome = outcome,
          .type = "gtest.failure",
          .message = cause.empty() ? "failed" : cause,
          .text = output};
}

}  // namespace coord::runners::gtest_output
