#include "coordinator/cli/history_command.hpp"

#include <algorithm>

#include <unistd.h>

#include "coordinator/cli/run_options.hpp"
#include "coordinator/store/history/findings.hpp"
#include "coordinator/store/history/history.hpp"
#include "coordinator/store/history/timeline.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"

namespace coord::commands {
namespace {

/// Each of the commands takes some of these.
struct HistoryOptions {
  std::optional<std::string> state;
  int top = 10;
  bool json = false;
  std::optional<std::string> history_table;
  std::string arch;

  cli::Table table() {
    return {
        {"Options",
         {{"state", "DIR", "The state folder (default: .coord)", &state},
          {"top", "N", "How many to show of each kind (default: 10)", cli::Member(&top, 1)},
          {"json", "", "Print JSON instead of tables", &json},
          {"history-table", "ENV/CONFIG", "The table to take from PyTorch's test-times.json", &history_table},
          {"arch", "NAME", "The GPU architecture that the times were measured on", &arch}}}};
  }
};

void print_history_text(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE)
    throw Error("cannot write to standard output: {}", errno_text());
}

ExitCode show_tests(const cli::Arguments& arguments) {
  const auto options = cli::parse<HistoryOptions>(arguments);
  const store::History history(state_folder_of(options.state));
  std::vector<store::Timeline> timelines;
  for (const std::string& name : arguments.operands)
    std::ranges::move(store::timelines_of(history, name), std::back_inserter(timelines));
  print_history_text(
      (options.json ? store::timelines_as_json : store::timelines_as_text)(history, timelines));
  return ExitCode::success;
}

ExitCode show_history(const cli::Arguments& arguments) {
  if (!arguments.operands.empty()) return show_tests(arguments);
  const auto options = cli::parse<HistoryOptions>(arguments);
  const fs::path state = state_folder_of(options.state);
  const store::Findings findings = store::findings_in(store::History(state), options.top);
  if (options.json) {
    print_history_text(store::findings_as_json(findings));
  } else if (findings.slowest_files.empty() && findings.slowest.empty() && findings.failing.empty()) {
    print_history_text(
        fmt::format("{} has no history yet. `coord run` and `coord history import` add to it.\n",
                    printable(state.string())));
  } else {
    print_history_text(store::findings_as_tables(findings));
  }
  return ExitCode::success;
}

store::Timings timings_to_import(const std::string& path, const HistoryOptions& options) {
  store::Timings timings = store::read_timings(path, options.history_table);
  for (const std::string& warning : timings.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
  for (store::FileTiming& file : timings.files) {
    if (file.key.arch.empty()) file.key.arch = options.arch;
  }
  return timings;
}

ExitCode import_history(const cli::Arguments& arguments) {
  const auto options = cli::parse<HistoryOptions>(arguments);
  // Timing files are read first, so that a bad one leaves the history as it was.
  std::vector<fs::path> journals;
  std::vector<store::Timings> sources;
  const fs::path state = state_folder_of(options.state);
  for (const std::string& path : arguments.operands) {
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
      journals.push_back(store::journal_in(store::find_run(state, path)));
    } else {
      sources.push_back(timings_to_import(path, options));
    }
  }

  store::History history(state);
  if (!sources.empty()) {
    const store::Timings timings = store::combined(sources);
    history.import_timings(timings);
    std::size_t tests = 0;
    for (const store::FileTiming& file : timings.files) tests += file.tests.size();
    print_history_text(fmt::format("Imported the times of {}{}.\n", counted(timings.files.size(), "file"),
                                   tests > 0 ? " and " + counted(tests, "test") : ""));
  }
  std::ranges::sort(journals, {}, [](const fs::path& journal) { return journal.parent_path().filename(); });
  for (const fs::path& journal : journals) history.record(store::read_run(journal));
  if (!journals.empty())
    print_history_text(fmt::format("Learned from {}.\n", counted(journals.size(), "run")));
  return ExitCode::success;
}

ExitCode export_history(const cli::Arguments& arguments) {
  const auto options = cli::parse<HistoryOptions>(arguments);
  const std::string json = store::export_timings(store::History(state_folder_of(options.state)).timings());
  if (arguments.operands.size() > 1) throw Error("`coord history export` takes one FILE");
  if (arguments.operands.empty() || arguments.operands.front() == "-") {
    print_history_text(json);
  } else {
    write_file(arguments.operands.front(), json);
  }
  return ExitCode::success;
}

}  // namespace

cli::Command history_command() {
  using Options = HistoryOptions;
  const cli::OptionGroup show_options{"Options", cli::rows(&Options::state, &Options::top, &Options::json)};
  const cli::OptionGroup import_options{"Options",
                                        cli::rows(&Options::state, &Options::history_table, &Options::arch)};

  return {
      .name = "history",
      .summary = "Show, import or export what earlier runs have taught",
      .groups = {show_options},
      .examples = {"coord history", "coord history import .test_durations",
                   "coord history export times.json"},
      .reads_environment = true,
      .run = show_history,
      .commands = {{.name = "show",
                    .summary = "Show the slow, flaky and failing tests, and what to change in the quarantine",
                    .operands = "[TEST...]",
                    .operands_help = "Show the dated outcomes of these tests or files instead",
                    .groups = {show_options},
                    .examples = {"coord history show --top 30", "coord history show --json",
                                 "coord history show test_nn.py::test_conv"},
                    .reads_environment = true,
                    .run = show_history},
                   {.name = "import",
                    .summary = "Add times from files, or from the folders of earlier runs",
                    .operands = "FILE...",
                    .operands_help =
                        "coord's export, PyTorch's test-times.json, .test_durations, JUnit or a run's folder",
                    .groups = {import_options},
                    .examples = {"coord history import shard-*.xml",
                                 "coord history import test-times.json --history-table default/distributed"},
                    .reads_environment = true,
                    .run = import_history},
                   {.name = "export",
                    .summary = "Write the times as JSON, for `coord run --history` or another state folder",
                    .operands = "[FILE]",
                    .operands_help = "Where to write (default: standard output)",
                    .groups = {{"Options", cli::rows(&Options::state)}},
                    .examples = {"coord history export times.json"},
                    .reads_environment = true,
                    .run = export_history}}};
}

}  // namespace coord::commands
