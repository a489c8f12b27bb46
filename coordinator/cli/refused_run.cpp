#include "coordinator/cli/refused_run.hpp"

#include <algorithm>

#include "coordinator/cli/run_options.hpp"
#include "coordinator/report/output_claim.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/store/run_folder.hpp"
#include "coordinator/suite/config.hpp"

namespace coord::commands {
namespace {

/// The options that say where a run writes, whatever else the words hold.
cli::Arguments places_in(const Strings& words) {
  cli::Arguments arguments;
  for (const std::string name : {"out", "state", "config", "profile"}) {
    const std::string dashed = "--" + name;
    Strings texts;
    for (std::size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
      if (words[at] == dashed && at + 1 < words.size()) texts.push_back(words[at + 1]);
      if (words[at].starts_with(dashed + "=")) texts.push_back(words[at].substr(dashed.size() + 1));
    }
    if (texts.empty()) texts = split_lines(env_value(cli::variable_for({.name = name})).value_or(""));
    if (!texts.empty()) arguments.options[name] = {texts, dashed};
  }
  return arguments;
}

/// When the newest of the folder's reports was written.
std::optional<fs::file_time_type> reports_time(const fs::path& folder) {
  std::optional<fs::file_time_type> newest;
  for (const char* name : report::report_names) {
    std::error_code missing;
    const std::optional written = fs::last_write_time(folder / name, missing);
    if (!missing) newest = std::max(newest, written);
  }
  return newest;
}

}  // namespace

EarlierReports::EarlierReports(const Strings& words) {
  if (std::ranges::count(words, "--dry-run") != 0) return;
  try {
    const cli::Arguments arguments = places_in(words);
    const auto out = suite::named_folder(arguments, "out");
    is_latest_link_ = !out;
    folder_ = fs::absolute(out ? fs::path(*out) : state_folder_of(arguments) / "latest");
    written_ = reports_time(folder_);
  } catch (const std::runtime_error&) {
    return;  // The run itself explains what is wrong.
  }
}

void EarlierReports::withdraw() const try {
  if (!written_ || reports_time(folder_) != written_) return;
  if (is_latest_link_) {
    fs::remove(folder_);  // The earlier run keeps its own folder.
    return;
  }
  const report::OutputClaim claim(folder_);
  for (const char* name : report::report_names) fs::remove(folder_ / name);
} catch (const std::runtime_error&) {
  return;  // The folder is in use or read-only, which may be the very cause of the refusal.
}

}  // namespace coord::commands
