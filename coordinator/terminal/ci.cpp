#include "coordinator/terminal/ci.hpp"

#include <algorithm>

#include "common/base/ci_markers.hpp"
#include "coordinator/terminal/case_text.hpp"

namespace coord::terminal {
namespace {

std::string command_data(std::string_view text) {
  return without_ci_markers(replace_all(replace_all(text, "%", "%25"), "\n", "%0A"));
}

std::string command_property(std::string_view text) {
  return replace_all(replace_all(command_data(one_line(text)), ":", "%3A"), ",", "%2C");
}

/// GitHub skips blanks before "::", those of Unicode too.
bool may_start_command(std::string_view line) {
  const auto first = std::ranges::find_if(line, [](unsigned char c) { return c > ' ' && c < 0x7F; });
  return std::string_view(first, line.end()).starts_with("::");
}

std::string annotation(const RunRecord& run, const analysis::Cause& cause, const fs::path& workspace) {
  const analysis::Failure& first = cause.cases.front();
  const RunSetup& setup = run.started.setup;
  const fs::path file = (fs::path(setup.base) / setup.root / first.file()).lexically_normal();
  std::string place = "file=" + command_property(file.lexically_proximate(workspace).string());
  if (first.record->test.line > 0) place += fmt::format(",line={}", first.record->test.line);
  std::string title = first.label();
  if (cause.cases.size() > 1) title += fmt::format(" and {} more", cause.cases.size() - 1);
  return fmt::format("::error {},title={}::{}\n", place, command_property(title),
                     command_data(short_line(cause.headline()) + "\n" + repro_line(run, first.label())));
}

}  // namespace

std::string without_commands(Ci ci, std::string lines) {
  // Everywhere, since a container need not be told which service reads its log.
  lines = without_ci_markers(lines);
  if (ci != Ci::github) return lines;
  std::string result;
  for (const std::string& line : split_lines(lines))
    result.append(may_start_command(line) ? "|" : "").append(line).append("\n");
  return result;
}

std::string folded(Ci ci, std::size_t number, Seconds unix_time, std::string_view title, std::string lines) {
  lines = without_commands(ci, std::move(lines));
  if (ci == Ci::github)
    return fmt::format("::group::{}\n{}::endgroup::\n", command_data(one_line(title)), lines);
  return fmt::format(
      "\x1b[0Ksection_start:{0}:coord_{1}[collapsed=true]\r\x1b[0K{2}\n{3}"
      "\x1b[0Ksection_end:{0}:coord_{1}\r\x1b[0K\n",
      static_cast<std::int64_t>(unix_time.count()), number, one_line(title), lines);
}

std::string annotations(const RunRecord& run, const analysis::Findings& findings, const fs::path& workspace) {
  constexpr std::size_t most = 10;  // GitHub shows no more of a kind for one step.
  std::string lines;
  for (std::size_t i = 0; i < std::min(most, findings.failed.size()); ++i)
    lines += annotation(run, findings.failed[i], workspace);
  for (std::size_t i = 0; i < std::min(most, run.faults.size()); ++i) {
    lines += fmt::format("::warning title={}::{}\n",
                         command_property("Infrastructure fault on " + run.faults[i].node),
                         command_data(one_line(run.faults[i].text)));
  }
  return lines;
}

std::string step_summary(std::string_view title, std::string_view lines) {
  constexpr std::size_t most_bytes = std::size_t{256} << 10U;  // GitHub drops a summary of over 1 MiB.
  const std::string body = valid_utf8(head_and_tail(lines, most_bytes));
  std::size_t longest_run = 2;
  std::size_t run = 0;
  for (const char c : body) {
    run = c == '`' ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
  }
  return fmt::format("### {0}\n\n{1}text\n{2}\n{1}\n", title, std::string(longest_run + 1, '`'), trim(body));
}

}  // namespace coord::terminal
