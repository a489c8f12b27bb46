#include "coordinator/cli/status_command.hpp"

#include <algorithm>

#include <unistd.h>

#include "coordinator/cli/run_options.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/store/journal/run_status.hpp"
#include "coordinator/terminal/case_text.hpp"
#include "coordinator/terminal/progress.hpp"
#include "coordinator/terminal/summary.hpp"

namespace coord::commands {
namespace {

using terminal::tagged;
using terminal::Tone;

constexpr std::size_t failures_shown = 20;
/// A coordinator writes its status every second.
constexpr Seconds long_silence{30};

struct StatusOptions {
  std::optional<std::string> state;

  cli::Table table() {
    return {{"Options", {{"state", "DIR", "Where runs are kept (default: .coord)", &state}}}};
  }
};

std::string failures_so_far(const RunRecord& run, const terminal::Style& style) {
  std::string lines;
  std::size_t count = 0;
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    for (const CaseRecord& test : run.jobs[job].cases) {
      if (!test.red() || test.quarantined() || never_ran(test.result()) || ++count > failures_shown) continue;
      const terminal::ShownTry shown{run.plan.jobs[job].with_variant(test.test.id), test.tries.back().attempt,
                                     test.result()};
      lines += terminal::result_line(run, shown, style) + terminal::cause_line(test.result());
    }
  }
  if (count <= failures_shown) return lines;
  return lines + tagged(style, Tone::plain, "",
                        fmt::format("and {} more, which `coord report` writes out", count - failures_shown));
}

std::string progress_of(RunRecord& run, const fs::path& folder, const terminal::Style& style) {
  store::RunStatus status = store::read_status(folder).value_or(store::RunStatus{run.latest, unix_now()});
  terminal::Activity activity;
  for (const auto& [id, attempt] : run.attempts) {
    if (!attempt.ended && !run.nodes.at(attempt.started.node).left_at)
      activity.running[id] = attempt.started.node;
  }
  // The two files are not of the same moment.
  for (const event::TestBegan& began : status.running) {
    if (activity.running.contains(began.attempt) &&
        std::ranges::count(run.attempts.at(began.attempt).tests, began.test) == 0)
      run.apply(began);
  }
  const Seconds age = std::max(unix_now() - status.unix_time, Seconds(0));
  if (age > long_silence) {
    status.why_waiting.push_back(
        fmt::format("its coordinator has done nothing for {}, and may be suspended", format_duration(age)));
  }
  const Seconds remaining = status.remaining > age ? *status.remaining - age : never;
  return terminal::status_text({run, activity, std::max(status.at + age, run.latest), remaining},
                               status.why_waiting, style);
}

std::string status_of(const fs::path& folder, const terminal::Style& style) {
  // Asked first, or a run that ends meanwhile would look cut short.
  const bool is_live = store::is_live(folder);
  RunRecord run = store::read_run(store::journal_in(folder));
  const char* state = run.ended ? "has ended"
                      : is_live ? "is going on"
                                : "was cut short. `coord resume` continues it";
  const std::string head =
      tagged(style, Tone::strong, "RUN", terminal::one_line(fmt::format("{} {}", run.started.id, state))) +
      failures_so_far(run, style);
  if (run.ended) return head + terminal::verdict_line(run, style);
  if (is_live) return head + progress_of(run, folder, style);
  return head + terminal::status_text({run, {}, run.latest}, {}, style);
}

ExitCode show_status(const cli::Arguments& arguments) {
  const fs::path state = state_folder_of(cli::parse<StatusOptions>(arguments).state);
  const auto name = arguments.operands.empty() ? std::nullopt : std::optional(arguments.operands.back());
  std::vector<fs::path> runs = name ? std::vector<fs::path>{} : store::live_runs(state);
  if (runs.empty()) runs.push_back(store::find_run(state, name));
  const auto target = ::isatty(STDOUT_FILENO) != 0 ? terminal::Target::terminal : terminal::Target::file;
  const terminal::Style style = terminal::settings_from({}, own_environment(), target).style;
  Strings texts;
  for (const fs::path& run : runs) texts.push_back(status_of(run, style));
  fmt::print("{}", join(texts, "\n"));
  return ExitCode::success;
}

}  // namespace

cli::Command status_command() {
  return {.name = "status",
          .summary = "Show the progress, failures and forecast of a run that is going on",
          .operands = "[RUN]",
          .operands_help = "A run's id or folder (default: all that are going on, or else the newest)",
          .groups = cli::table_of<StatusOptions>(),
          .examples = {"coord status", "coord status --state ~ci/suite/.coord"},
          .reads_environment = true,
          .run = show_status};
}

}  // namespace coord::commands
