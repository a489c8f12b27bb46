#include "coordinator/cli/refused_run.hpp"

#include <algorithm>

#include "coordinator/cli/run_options.hpp"
#include "coordinator/report/folder/output_claim.hpp"
#include "coordinator/report/json/live_results.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/config/config.hpp"

namespace coord::commands {
namespace {

/// The options that say where a run writes, whatever else the words hold.
RunOptions places_in(const Strings& words) {
  cli::Arguments arguments;
  for (const cli::Option& option :
       cli::rows(&RunOptions::out, &EstimateOptions::state, &suite::ConfigOptions::config,
                 &suite::ConfigOptions::profiles)) {
    const std::string dashed = option.dashed();
    Strings texts;
    for (std::size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
      if (words[at] == dashed && at + 1 < words.size()) texts.push_back(words[at + 1]);
      if (words[at].starts_with(dashed + "=")) texts.push_back(words[at].substr(dashed.size() + 1));
    }
    if (texts.empty()) texts = split_lines(env_value(option.variable()).value_or(""));
    cli::set(option, texts, arguments);
  }
  return cli::parse<RunOptions>(arguments);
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
  if (std::ranges::count(words, cli::row(&StopOptions::dry_run).dashed()) != 0) return;
  try {
    const RunOptions options = places_in(words);
    const auto out =
        options.out ? options.out : suite::named_folder(options.suite, cli::row(&RunOptions::out));
    is_latest_link_ = !out;
    folder_ = fs::absolute(out ? fs::path(*out)
                               : state_folder_of(options.estimates.state, options.suite) / "latest");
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
  fs::remove(folder_ / report::live_results_name);
} catch (const std::runtime_error&) {
  return;  // The folder is in use or read-only, which may be the very cause of the refusal.
}

}  // namespace coord::commands
