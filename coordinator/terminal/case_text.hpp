#pragma once

#include <optional>
#include <string>

#include "coordinator/record/run_record.hpp"
#include "coordinator/terminal/settings.hpp"

/// The text for one try of one test.
namespace coord::terminal {

struct ShownTry {
  std::string label;  ///< The id with its variant.
  std::optional<AttemptId> attempt;
  const Result& result;
  bool will_rerun = false;
  bool failed_before = false;
  bool quarantined = false;
};

/// A line that starts with a word in the margin, as in "   FAIL  text".
std::string tagged(const Style& style, Tone tone, std::string_view word, std::string_view text);
/// Lines under a tagged one: the text that a test or a machine supplied, behind a bar.
std::string quoted_block(const Settings& settings, std::string_view title, std::string_view text);

/// Outcome, time, id and place.
std::string result_line(const RunRecord& run, const ShownTry& shown, const Style& style);
/// Why it is red or skipped.
std::string cause_line(const Result& result);
std::string captured_output(const Result& result, const Settings& settings);
/// All that is known of a failure: its result line, traceback, output, log and repro line.
std::string failure_block(const RunRecord& run, const ShownTry& shown, const Settings& settings);

/// The command that runs a test again, ready for a shell.
std::string repro_line(const RunRecord& run, const std::string& label);
/// A file of the run's output folder, from the folder that the run was started in if it lies below that.
std::string output_path(const RunRecord& run, const std::string& name);

}  // namespace coord::terminal
