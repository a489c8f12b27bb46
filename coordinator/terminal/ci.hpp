#pragma once

#include <string>

#include "common/base/files.hpp"
#include "coordinator/terminal/causes.hpp"
#include "coordinator/terminal/settings.hpp"

/// The markup of CI services' logs.
namespace coord::terminal {

/// Lines in which the service finds no command. GitLab's need control characters, which `one_line` and
/// `with_margin` never let through.
std::string without_commands(Ci ci, std::string lines);

/// A group of lines that starts out folded. `number` must be unique in the log.
std::string folded(Ci ci, std::size_t number, Seconds unix_time, std::string_view title, std::string lines);

/// GitHub's annotations, one for each of the first causes. Paths count from `workspace`.
std::string annotations(const RunRecord& run, const analysis::Findings& findings, const fs::path& workspace);

/// GitHub's step summary: Markdown that shows `lines` as they are.
std::string step_summary(std::string_view title, std::string_view lines);

}  // namespace coord::terminal
