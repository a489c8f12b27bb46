#include "coordinator/terminal/summary.hpp"

#include <algorithm>
#include <set>

#include "coordinator/terminal/case_text.hpp"
#include "coordinator/terminal/efficiency.hpp"
#include "coordinator/terminal/progress.hpp"
#include "coordinator/terminal/sharing_text.hpp"

namespace coord::terminal {
namespace {

using analysis::Cause;
using analysis::Dropped;
using analysis::Failure;
using analysis::Standing;

/// The causes with only their cases of this standing, the largest first.
std::vector<Cause> part_of(const std::vector<Cause>& causes, Standing standing) {
  std::vector<Cause> part;
  for (Cause cause : causes) {
    std::erase_if(cause.cases, [&](const Failure& test) { return test.standing != standing; });
    if (!cause.cases.empty()) part.push_back(std::move(cause));
  }
  std::ranges::stable_sort(part, std::greater{}, [](const Cause& cause) { return cause.cases.size(); });
  return part;
}

std::string in_hours(Seconds time) {
  const double hours = time / std::chrono::hours(1);
  return fmt::format("{:.{}f}", hours, hours < 0.1 ? 4 : 2);
}

class Summary {
 public:
  Summary(const RunRecord& run, const analysis::Findings& findings, const Settings& settings)
      : run_(run), findings_(findings), settings_(settings) {}

  std::string speed() const {
    const Efficiency efficiency = efficiency_of(run_);
    if (efficiency.worked <= Seconds(0)) return {};
    std::string text;
    const auto& files = efficiency.files;
    if (files.size() > 1 && files.front().second >= Seconds(1)) {
      text = heading("Slowest files");
      for (std::size_t i = 0; i < std::min<std::size_t>(files.size(), 5); ++i)
        text += fmt::format("{:>8}  {}\n", format_duration(files[i].second), one_line(files[i].first));
    }
    text += fmt::format("\n{} were {:.0f}% busy. Start-up took {} of their {} ({:.0f}%).\n",
                        efficiency.of_gpus ? "GPUs" : "Slots", 100 * efficiency.busy,
                        format_duration(efficiency.startup), format_duration(efficiency.worked),
                        100 * efficiency.startup / efficiency.worked);
    if (efficiency.gpus_held > Seconds(0)) {
      text += fmt::format("GPU-hours: {} held, {} used.\n", in_hours(efficiency.gpus_held),
                          in_hours(efficiency.gpus_used));
    }
    return text + sharing_text(run_);
  }

  std::string flaky() const {
    return section("Flaky", findings_.flaky, [this](const Failure& test) {
      const auto& attempt = test.shown->attempt;
      return fmt::format("  {}  (try {} passed, after {}{})\n", one_line(test.label()),
                         test.record->tries.size(),
                         attempt ? fmt::format("a failure on {}: ", one_line(run_.place_of(*attempt))) : "",
                         short_line(test.headline));
    });
  }

  std::string quarantined() const {
    const auto describe = [](const Failure& test) {
      return fmt::format("  {}  ({})\n", one_line(test.label()), short_line(test.headline));
    };
    return section("Failed in quarantine", findings_.quarantined, describe, few);
  }

  std::string failures() const {
    if (findings_.compared_with.empty()) return new_failures("Failures by cause", findings_.failed);
    return new_failures("New failures", part_of(findings_.failed, Standing::is_new)) +
           known_failures("Already failing", part_of(findings_.failed, Standing::already_failing)) +
           known_failures("Known flaky", part_of(findings_.failed, Standing::known_flaky));
  }

  std::string dropped() const {
    const auto describe = [](const Dropped& test) {
      return fmt::format("  {}{}\n", one_line(test.label),
                         test.reason.empty() ? "" : fmt::format("  ({})", short_line(test.reason)));
    };
    return section("Passed in the baseline, now skipped", findings_.skipped, describe, few) +
           section("Passed in the baseline, now gone", findings_.gone, describe, few);
  }

  /// "Against the history: 2 new, 500 already failing".
  std::string comparison() const {
    std::string error = findings_.baseline_error.empty()
                            ? ""
                            : fmt::format("error: {}\n", one_line(findings_.baseline_error));
    if (findings_.compared_with.empty() || (findings_.failed.empty() && !run_.baseline)) return error;
    Strings parts;
    if (findings_.count(Standing::is_new) == 0) parts.emplace_back("no new failure");
    const auto add = [&](std::size_t count, std::string_view words) {
      if (count > 0) parts.push_back(fmt::format("{} {}", count, words));
    };
    for (const Standing standing : analysis::standings) add(findings_.count(standing), name_of(standing));
    add(findings_.skipped.size(), "now skipped");
    add(findings_.gone.size(), "gone");
    return error + fmt::format("Against {}: {}\n", one_line(findings_.compared_with), join(parts, ", "));
  }

  std::string not_run() const {
    return section("Not run", findings_.not_run, [this](const Cause& cause) {
      return cause_heading(cause) + listed(cause.cases, 3, "    ", [](const Failure& test) {
               return "    " + one_line(test.label()) + "\n";
             });
    });
  }

  std::string suspects() const {
    return section("Suspect machines", findings_.suspects, [](const analysis::Suspect& suspect) {
      return fmt::format("  {}: {}\n", one_line(suspect.name()), suspect.evidence());
    });
  }

  std::string faults() const {
    return section("Infrastructure faults", run_.faults, [](const event::Fault& fault) {
      return "  " + one_line(first_line(describe_fault(fault))) + "\n";
    });
  }

  std::string ending(Reports reports) const {
    std::string text =
        "\n" + listed(run_.caveats, 5, "", [](const std::string& caveat) { return one_line(caveat) + "\n"; });
    text += comparison();
    if (!run_.ended->reason.empty()) text += with_margin("Stopped:", run_.ended->reason);
    text += verdict_line(run_, settings_.style);
    if (reports == Reports::missing) return text;
    return text + tagged(settings_.style, Tone::plain, "Report", output_path(run_, "report.html")) +
           tagged(settings_.style, Tone::plain, "JUnit", output_path(run_, "junit.xml"));
  }

 private:
  static constexpr std::size_t many = 30;
  /// For what must not push the new failures off the screen.
  static constexpr std::size_t few = 10;

  std::string new_failures(std::string_view title, const std::vector<Cause>& causes) const {
    return section(title, causes, [this](const Cause& cause) {
      return cause_heading(cause) + listed(cause.cases, 10, "    ", [this](const Failure& test) {
               return "    " + repro_line(run_, test.label()) + "\n";
             });
    });
  }

  std::string known_failures(std::string_view title, const std::vector<Cause>& causes) const {
    const auto describe_test = [this](const Failure& test) {
      std::string text = "    " + repro_line(run_, test.label()) + "\n";
      Strings notes;
      if (!test.in_baseline.empty() && test.in_baseline != "failed")
        notes.push_back("in the baseline: " + test.in_baseline);
      if (test.past != nullptr && test.past->tally.runs > 0) notes.push_back(describe_past(*test.past));
      for (const std::string& note : notes)
        text += "      " + settings_.style.paint(Tone::faint, one_line(note)) + "\n";
      return text;
    };
    const auto describe = [&](const Cause& cause) {
      return cause_heading(cause) + listed(cause.cases, 2, "    ", describe_test);
    };
    return section(title, causes, describe, few);
  }

  std::string heading(std::string_view title) const {
    return "\n" + settings_.style.paint(Tone::strong, title) + "\n";
  }

  std::string cause_heading(const Cause& cause) const {
    return fmt::format("  {}  ({}{})\n", settings_.style.paint(Tone::bad, short_line(cause.headline())),
                       cause.origin.empty() ? "" : fmt::format("at {}; ", one_line(cause.origin)),
                       one_line(findings_.extent_of(cause.cases)));
  }

  template <class Item, class Describe>
  std::string listed(const std::vector<Item>& items, std::size_t most, std::string_view indent,
                     const Describe& describe) const {
    const std::size_t shown = settings_.verbose() ? items.size() : std::min(items.size(), most);
    std::string text;
    for (std::size_t i = 0; i < shown; ++i) text += describe(items[i]);
    if (shown < items.size()) text += fmt::format("{}... and {} more\n", indent, items.size() - shown);
    return text;
  }

  template <class Item, class Describe>
  std::string section(std::string_view title, const std::vector<Item>& items, const Describe& describe,
                      std::size_t most = many) const {
    return items.empty() ? "" : heading(title) + listed(items, most, "  ", describe);
  }

  const RunRecord& run_;
  const analysis::Findings& findings_;
  const Settings& settings_;
};

std::string_view verdict_word(ExitCode code) {
  if (code == ExitCode::success) return "PASSED";
  if (code == ExitCode::tests_failed) return "FAILED";
  if (code == ExitCode::incomplete) return "INCOMPLETE";
  return code == ExitCode::nothing_selected ? "EMPTY" : "STOPPED";
}

}  // namespace

std::string summary_text(const RunRecord& run, const analysis::Findings& findings, const Settings& settings,
                         Reports reports) {
  const Summary summary(run, findings, settings);
  return (settings.quiet() ? "" : summary.speed()) + summary.quarantined() + summary.flaky() +
         summary.failures() + summary.dropped() + summary.not_run() + summary.suspects() + summary.faults() +
         summary.ending(reports);
}

std::string failures_text(const RunRecord& run, const analysis::Findings& findings,
                          const Settings& settings) {
  const Summary summary(run, findings, settings);
  return summary.failures() + summary.dropped() + "\n" + summary.comparison();
}

std::string verdict_line(const RunRecord& run, const Style& style) {
  const ExitCode code = run.exit_code();
  std::set<std::string> nodes;
  for (const auto& [id, node] : run.nodes) nodes.insert(node.name());
  std::size_t warnings = run.warnings.size();
  for (const JobRecord& job : run.jobs) warnings += job.warnings.size();

  std::string text =
      code == ExitCode::nothing_selected ? "no test was selected" : counts_text(run.counts, style);
  if (code == ExitCode::nothing_selected && run.counts.cases > 0)
    text += fmt::format(" ({} skipped)", counted(run.counts.cases, "file"));
  text += " in " + format_duration(run.latest);
  if (nodes.size() > 1) text += " on " + counted(nodes.size(), "node");
  if (warnings > 0) text += ", with " + style.paint(Tone::doubtful, counted(warnings, "warning"));
  return tagged(style, code == ExitCode::success ? Tone::good : Tone::bad, verdict_word(code), text);
}

}  // namespace coord::terminal
