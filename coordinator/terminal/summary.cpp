#include "coordinator/terminal/summary.hpp"

#include <algorithm>
#include <set>

#include "coordinator/terminal/case_text.hpp"
#include "coordinator/terminal/efficiency.hpp"
#include "coordinator/terminal/progress.hpp"

namespace coord::terminal {
namespace {

/// Where the tests of one cause failed, in any of their tries. Many on one GPU or node point at the machine.
std::string whereabouts(const RunRecord& run, const Cause& cause) {
  std::set<std::string> places;
  std::set<std::string> nodes;
  for (const CaseRef& test : cause.cases) {
    for (const Try& one : test.record->tries) {
      if (!one.attempt || !is_red(one.result.outcome)) continue;
      places.insert(run.place_of(*one.attempt));
      nodes.insert(run.node_of(*one.attempt).name());
    }
  }
  const std::string count = counted(cause.cases.size(), "test");
  if (nodes.size() != 1) return nodes.empty() ? count : count + " on " + counted(nodes.size(), "node");
  return count + (cause.cases.size() > 1 ? ", all on " : " on ") +
         one_line(places.size() == 1 ? *places.begin() : *nodes.begin());
}

class Summary {
 public:
  Summary(const RunRecord& run, const Settings& settings) : run_(run), settings_(settings) {}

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
    if (efficiency.preload.empty()) return text;
    Strings modules;
    for (const std::string& module : efficiency.preload) modules.push_back(json_quote(module));
    return text +
           fmt::format("To save about {} of that, put this under [suite] in coord.toml:\n  preload = [{}]\n",
                       format_duration(efficiency.preload_saving), join(modules, ", "));
  }

  std::string flaky(const std::vector<CaseRef>& tests) const {
    return section("Flaky", tests, [](const CaseRef& test) {
      const std::vector<Try>& tries = test.record->tries;
      const auto red = std::ranges::find_if(tries, [](const Try& one) { return is_red(one.result.outcome); });
      return fmt::format("  {}  (try {} passed, after {})\n", one_line(test.label()), tries.size(),
                         headline_of(red->result));
    });
  }

  std::string failures(const std::vector<Cause>& causes) const {
    return section("Failures by cause", causes, [this](const Cause& cause) {
      return cause_heading(cause) + listed(cause.cases, 10, "    ", [this](const CaseRef& test) {
               return "    " + repro_line(run_, test.label()) + "\n";
             });
    });
  }

  std::string newly_failing(const std::vector<Cause>& causes, const std::set<std::string>& previous) const {
    if (causes.empty()) return {};
    Strings labels;
    for (const Cause& cause : causes) {
      for (const CaseRef& test : cause.cases) {
        if (!previous.contains(test.label())) labels.push_back(test.label());
      }
    }
    if (labels.empty()) return "\nAll of these also failed when they last ran.\n";
    std::ranges::sort(labels);
    return section("Newly failing since the last run", labels,
                   [](const std::string& label) { return "  " + one_line(label) + "\n"; });
  }

  std::string not_run(const std::vector<Cause>& causes) const {
    return section("Not run", causes, [this](const Cause& cause) {
      return cause_heading(cause) + listed(cause.cases, 3, "    ", [](const CaseRef& test) {
               return "    " + one_line(test.label()) + "\n";
             });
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
    if (!run_.ended->reason.empty()) text += with_margin("Stopped:", run_.ended->reason);
    text += verdict_line(run_, settings_.style);
    if (reports == Reports::missing) return text;
    return text + tagged(settings_.style, Tone::plain, "Report", output_path(run_, "report.html")) +
           tagged(settings_.style, Tone::plain, "JUnit", output_path(run_, "junit.xml"));
  }

 private:
  std::string heading(std::string_view title) const {
    return "\n" + settings_.style.paint(Tone::strong, title) + "\n";
  }

  std::string cause_heading(const Cause& cause) const {
    return fmt::format("  {}  ({})\n", settings_.style.paint(Tone::bad, cause.headline),
                       whereabouts(run_, cause));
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
  std::string section(std::string_view title, const std::vector<Item>& items,
                      const Describe& describe) const {
    return items.empty() ? "" : heading(title) + listed(items, 30, "  ", describe);
  }

  const RunRecord& run_;
  const Settings& settings_;
};

std::string_view verdict_word(ExitCode code) {
  if (code == ExitCode::success) return "PASSED";
  if (code == ExitCode::tests_failed) return "FAILED";
  if (code == ExitCode::incomplete) return "INCOMPLETE";
  return code == ExitCode::nothing_selected ? "EMPTY" : "STOPPED";
}

}  // namespace

std::string summary_text(const RunRecord& run, const Findings& findings, const PreviousFailures& previous,
                         const Settings& settings, Reports reports) {
  const Summary summary(run, settings);
  return (settings.quiet() ? "" : summary.speed()) + summary.flaky(findings.flaky) +
         summary.failures(findings.failed) +
         (previous ? summary.newly_failing(findings.failed, *previous) : "") +
         summary.not_run(findings.not_run) + summary.faults() + summary.ending(reports);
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
