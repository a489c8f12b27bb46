#include "coordinator/terminal/feed.hpp"

#include <algorithm>
#include <utility>

#include "coordinator/analysis/signature.hpp"
#include "coordinator/terminal/causes.hpp"
#include "coordinator/terminal/ci.hpp"
#include "coordinator/terminal/differences.hpp"

namespace coord::terminal {
namespace {

constexpr std::size_t full_failures_per_cause = 5;
constexpr std::size_t nodes_greeted = 16;
constexpr std::size_t longest_open_line = std::size_t{64} << 10U;

/// A tagged line, with any further lines of `text` below it.
std::string notice(const Settings& settings, Tone tone, std::string_view word, std::string_view text) {
  const auto end = text.find('\n');
  return tagged(settings.style, tone, word, one_line(text.substr(0, end))) +
         (end == std::string_view::npos ? "" : quoted_block(settings, "", text.substr(end + 1)));
}

}  // namespace

std::string Feed::on_event(const RunRecord& run, const Event& event) {
  if (const auto* ended = std::get_if<event::JobEnded>(&event))
    return unfolded_.erase(ended->job) > 0 ? failures_of_file(run, ended->job) : "";
  std::string lines = std::visit(
      [&, this](const auto& fact) -> std::string {
        if constexpr (requires { this->lines_for(run, fact); }) return this->lines_for(run, fact);
        return {};
      },
      event);
  return without_commands(settings_.ci, std::move(lines));
}

std::string Feed::on_output(const RunRecord& run, AttemptId attempt, std::string_view bytes) {
  if (settings_.output != ShowOutput::live || !run.attempts.contains(attempt)) return {};
  std::string& open = open_lines_[attempt].append(bytes);
  const auto last_break = open.rfind('\n');
  std::size_t whole = last_break == std::string::npos ? 0 : last_break + 1;
  if (open.size() - whole > longest_open_line) whole = open.size();
  std::string lines = output_lines(run, attempt, std::string_view(open).substr(0, whole));
  open.erase(0, whole);
  return without_commands(settings_.ci, std::move(lines));
}

std::string Feed::finish(const RunRecord& run) {
  std::string lines;
  for (const auto& [attempt, open] : std::exchange(open_lines_, {}))
    lines += without_commands(settings_.ci, output_lines(run, attempt, open));
  for (const JobId job : std::exchange(unfolded_, {})) lines += failures_of_file(run, job);
  return lines;
}

std::string Feed::lines_for(const RunRecord& run, const event::NodeJoined& joined) {
  const Offer& offer = joined.offer;
  std::string lines;
  if (settings_.verbose() || (!settings_.quiet() && run.nodes.size() < nodes_greeted)) {
    std::string text = fmt::format("{}: {}, {}", offer.name, describe_devices(offer.devices),
                                   counted(offer.cpu_slots, "CPU slot"));
    if (!joined.facts.python.empty()) text += ", Python " + joined.facts.python;
    lines = notice(settings_, Tone::strong, "NODE", text);
  }
  if (run.nodes.empty()) return lines;
  const NodeRecord& first = run.nodes.begin()->second;
  const std::string found = differences(joined.facts, first.joined.facts);
  if (found.empty() || !node_differences_.insert(found).second) return lines;
  return lines + notice(settings_, Tone::doubtful, "WARNING",
                        fmt::format("{} differs from {}: {}", offer.name, first.name(), found));
}

std::string Feed::lines_for(const RunRecord& run, const event::Planned& planned) const {
  if (settings_.quiet()) return {};
  return notice(settings_, Tone::strong, "START",
                fmt::format("{} on {}, run {}", counted(planned.plan.jobs.size(), "job"),
                            counted(run.nodes.size(), "node"), run.started.id));
}

std::string Feed::lines_for(const RunRecord& run, const event::TestEnded& ended) {
  const Result& result = ended.result;
  const CaseRecord& record = run.jobs.at(ended.job).cases.at(ended.test);
  const bool red = is_red(result.outcome);
  const bool failed_before =
      std::ranges::any_of(record.tries, [](const Try& earlier) { return is_red(earlier.result.outcome); });
  const bool has_output = settings_.output == ShowOutput::all && !(result.out.empty() && result.err.empty());
  const bool fails_run = red && !ended.will_rerun && !ended.quarantine;
  const bool is_news = fails_run || ((red || failed_before) && !settings_.quiet());
  if (!is_news && !has_output && !settings_.verbose()) return {};

  const ShownTry shown{.label = run.plan.jobs[ended.job].with_variant(record.test.id),
                       .attempt = ended.attempt,
                       .result = result,
                       .will_rerun = ended.will_rerun,
                       .failed_before = failed_before,
                       .quarantined = red && ended.quarantine};
  if (fails_run && !never_ran(result)) {
    if (settings_.ci == Ci::none) return failure(run, shown);
    unfolded_.insert(ended.job);
    return result_line(run, shown, settings_.style) + cause_line(result);
  }
  return result_line(run, shown, settings_.style) + (result.message.empty() ? "" : cause_line(result)) +
         (has_output ? captured_output(result, settings_) : "");
}

std::string Feed::lines_for(const RunRecord& run, const event::AttemptEnded& ended) {
  const auto open = open_lines_.extract(ended.attempt);
  return open ? output_lines(run, ended.attempt, open.mapped()) : "";
}

std::string Feed::lines_for(const RunRecord& run, const event::Warning& warning) const {
  if (warning.is_caveat) return {};
  const Strings& known = warning.job ? run.jobs.at(*warning.job).warnings : run.warnings;
  if (std::ranges::find(known, warning.text) != known.end()) return {};
  const std::string about = warning.job ? run.plan.jobs[*warning.job].label() + ": " : "";
  return notice(settings_, Tone::doubtful, "WARNING", about + warning.text);
}

std::string Feed::lines_for(const RunRecord& /*run*/, const event::Fault& fault) const {
  return notice(settings_, Tone::bad, "FAULT", describe_fault(fault)) +
         quoted_block(settings_, "", fault.output);
}

std::string Feed::failure(const RunRecord& run, const ShownTry& shown) {
  const std::string file = shown.label.substr(0, shown.label.find("::"));
  const bool repetitive =
      ++times_shown_[analysis::signature_of(shown.result, file).key()] > full_failures_per_cause;
  if (!repetitive || settings_.verbose() || settings_.output != ShowOutput::failed)
    return failure_block(run, shown, settings_);
  return result_line(run, shown, settings_.style) + "    " + repro_line(run, shown.label) + "\n";
}

std::string Feed::failures_of_file(const RunRecord& run, JobId job) {
  const Job& planned = run.plan.jobs[job];
  std::string lines;
  std::size_t count = 0;
  times_shown_.clear();  // A group is read by itself.
  for (const CaseRecord& record : run.jobs[job].cases) {
    if (!record.red() || record.quarantined() || never_ran(record.result())) continue;
    ++count;
    lines += failure(run, {.label = planned.with_variant(record.test.id),
                           .attempt = record.tries.back().attempt,
                           .result = record.result()});
  }
  if (count == 0) return {};
  return folded(settings_.ci, groups_++, run.started.unix_time + run.latest,
                fmt::format("{}: {}", planned.label(), counted(count, "failure")), std::move(lines));
}

std::string Feed::output_lines(const RunRecord& run, AttemptId attempt, std::string_view text) const {
  const std::string label = run.plan.jobs[run.attempts.at(attempt).started.job].label();
  return with_margin(settings_.style.paint(Tone::faint, one_line(label) + " |"), text);
}

}  // namespace coord::terminal
