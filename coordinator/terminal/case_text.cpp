#include "coordinator/terminal/case_text.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/ci_markers.hpp"
#include "common/base/files.hpp"
#include "coordinator/record/repro_options.hpp"
#include "coordinator/terminal/causes.hpp"

namespace coord::terminal {
namespace {

std::pair<Tone, std::string_view> verdict_of(const ShownTry& shown) {
  const Result& result = shown.result;
  if (is_red(result.outcome) && shown.will_rerun) return {Tone::doubtful, "RETRY"};
  if (shown.quarantined) return {Tone::doubtful, "QUARANTINED"};
  switch (result.outcome) {
    case Outcome::passed:
      if (shown.failed_before) return {Tone::doubtful, "FLAKY"};
      return {Tone::good, "PASS"};
    case Outcome::skipped:
      return {Tone::doubtful, "SKIP"};
    case Outcome::xfailed:
      return {Tone::doubtful, "XFAIL"};
    case Outcome::xpassed:
      return {Tone::doubtful, "XPASS"};
    case Outcome::failed:
      return {Tone::bad, "FAIL"};
    case Outcome::error:
      break;
  }
  if (result.type == error_type::crash) return {Tone::bad, "CRASH"};
  if (result.type == error_type::timeout) return {Tone::bad, "TIMEOUT"};
  return {Tone::bad, never_ran(result) ? "NOT RUN" : "ERROR"};
}

bool is_runner_frame(std::string_view line) {
  constexpr std::array runner_paths{"/_pytest/", "/pluggy/", "/coord_worker/", "/coord_start.py"};
  return line.starts_with("  File \"") && !contains(line, ", in ") &&
         std::ranges::any_of(runner_paths, [&](const char* path) { return contains(line, path); });
}

/// In a stack dump, some forty frames of the test runner lie below the test's own.
std::string without_runner_frames(std::string_view text) {
  const Strings lines = split_lines(text);
  std::string result;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto frames = std::find_if_not(line, lines.end(), is_runner_frame) - line;
    result += frames > 1 ? fmt::format("  ... {} frames of the test runner\n", frames) : *line + "\n";
    line += frames > 1 ? frames : 1;
  }
  return result;
}

}  // namespace

std::string tagged(const Style& style, Tone tone, std::string_view word, std::string_view text) {
  return fmt::format("{}  {}\n", style.paint(tone, fmt::format("{:>7}", word)), text);
}

std::string quoted_block(const Settings& settings, std::string_view title, std::string_view text) {
  constexpr std::size_t usual_limit = std::size_t{16} << 10U;
  if (trim(text).empty()) return {};
  const bool whole = settings.verbose() || settings.output != ShowOutput::failed;
  const std::string heading =
      title.empty() ? "" : settings.style.paint(Tone::faint, fmt::format("    -- {} --", title)) + "\n";
  return heading + with_margin(settings.style.paint(Tone::faint, "    |"),
                               head_and_tail(text, whole ? text.size() : usual_limit));
}

std::string result_line(const RunRecord& run, const ShownTry& shown, const Style& style) {
  const auto [tone, word] = verdict_of(shown);
  std::string text =
      fmt::format("{:>6}  {}", format_duration(shown.result.duration),
                  style.paint(tone == Tone::bad ? Tone::strong : Tone::plain, one_line(shown.label)));
  if (shown.attempt) text += style.paint(Tone::faint, "  (" + one_line(run.place_of(*shown.attempt)) + ")");
  return tagged(style, tone, word, text);
}

std::string cause_line(const Result& result) { return "    | " + headline_of(result) + "\n"; }

std::string captured_output(const Result& result, const Settings& settings) {
  return quoted_block(settings, "stdout", result.out) + quoted_block(settings, "stderr", result.err);
}

std::string failure_block(const RunRecord& run, const ShownTry& shown, const Settings& settings) {
  const Result& result = shown.result;
  std::string block = result_line(run, shown, settings.style);
  if (!contains(result.text, first_line(trim(result.message))))
    block += quoted_block(settings, "", result.message);
  block += quoted_block(settings, "", settings.verbose() ? result.text : without_runner_frames(result.text));
  block += captured_output(result, settings);
  if (shown.attempt) {
    const std::string log = run.log_of(*shown.attempt);
    std::error_code ignored;
    if (fs::exists(fs::path(run.started.out) / log, ignored))
      block += "    log: " + output_path(run, log) + "\n";
  }
  return block + "    " + repro_line(run, shown.label) + "\n\n";
}

std::string repro_line(const RunRecord& run, const std::string& label) {
  Strings words = repro_options(run.started.arguments);
  words.insert(words.begin(), {"coord", "repro", label});
  // A marker can only stand within quotes, so closing and reopening them leaves the word as it is.
  return without_ci_markers(shell_join(words), "''");
}

std::string output_path(const RunRecord& run, const std::string& name) {
  const fs::path path = fs::path(run.started.out) / name;
  const std::string relative = path.lexically_relative(run.started.cwd).string();
  return one_line(!relative.empty() && stays_inside(relative) ? relative : path.string());
}

}  // namespace coord::terminal
