#include "coordinator/terminal/progress.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "coordinator/terminal/case_text.hpp"

namespace coord::terminal {
namespace {

struct Running {
  Seconds since{};
  AttemptId attempt = 0;
};

/// The attempts that have been at their present test longest, first.
std::vector<Running> longest_running(const Moment& moment, std::size_t most) {
  std::vector<Running> all;
  for (const auto& [id, node] : moment.activity.running) {
    const AttemptRecord& attempt = moment.run.attempts.at(id);
    Seconds since = attempt.started.at;
    if (attempt.current) {
      since = attempt.current->at;
    } else if (!attempt.tests.empty()) {
      since = moment.run.jobs[attempt.started.job].cases[attempt.tests.back()].tries.back().ended_at;
    }
    all.push_back({since, id});
  }
  std::ranges::sort(all, {}, [](const Running& item) { return std::tie(item.since, item.attempt); });
  all.resize(std::min(most, all.size()));
  return all;
}

std::string doing(const RunRecord& run, AttemptId id) {
  const AttemptRecord& attempt = run.attempts.at(id);
  const Job& job = run.plan.jobs[attempt.started.job];
  const auto& cases = run.jobs[attempt.started.job].cases;
  if (attempt.current && attempt.current->test < cases.size())
    return one_line(job.with_variant(cases[attempt.current->test].test.id));
  return one_line(job.label()) + (attempt.tests.empty() && job.launch.collects() ? " (starting)" : "");
}

std::string times_text(const Moment& moment) {
  if (moment.remaining == never) return clock_text(moment.now);
  return fmt::format("{}, about {} left", clock_text(moment.now),
                     clock_text(std::max(moment.remaining, Seconds(1))));
}

std::string jobs_text(const RunRecord& run) {
  return fmt::format("{}/{} jobs", run.counts.jobs_ended, run.jobs.size());
}

std::string starting_text(const Moment& moment) {
  return fmt::format("{}, getting ready; {} joined", clock_text(moment.now),
                     counted(moment.run.nodes.size(), "node"));
}

/// By the forecast if there is one, since jobs differ a thousandfold in length.
double share_done(const Moment& moment) {
  const Seconds spent = moment.now - moment.run.planned_at;
  if (moment.remaining != never && spent > Seconds(0)) return spent / (spent + moment.remaining);
  return static_cast<double>(moment.run.counts.jobs_ended) /
         static_cast<double>(std::max<std::size_t>(moment.run.jobs.size(), 1));
}

std::string bar_line(const Moment& moment, std::size_t columns, const Style& style) {
  const std::size_t length = std::clamp<std::size_t>(columns - std::min<std::size_t>(columns, 48), 10, 40);
  const auto full =
      static_cast<std::size_t>(std::clamp(share_done(moment), 0.0, 1.0) * static_cast<double>(length));
  const std::string bar = std::string(std::min(full, length - 1), '=') + ">";
  return fmt::format("[{}] {}  {}",
                     pad_end(style.paint(moment.run.counts.red() > 0 ? Tone::bad : Tone::good, bar), length),
                     jobs_text(moment.run), times_text(moment));
}

struct NodeLoad {
  const NodeRecord* node = nullptr;
  Activity::Tally tally;
  std::set<int> gpus;
  std::size_t cpu_jobs = 0;

  const Offer& offer() const { return node->joined.offer; }
  /// In GPUs, or in slots on a node that has none.
  std::size_t busy() const { return offer().devices.empty() ? cpu_jobs : gpus.size(); }
  std::size_t room() const { return offer().devices.empty() ? offer().cpu_slots : offer().devices.size(); }
};

std::vector<NodeLoad> loads_of(const Moment& moment) {
  std::map<NodeId, NodeLoad> loads;
  for (const auto& [id, node] : moment.run.nodes) loads[id].node = &node;
  for (const auto& [id, tally] : moment.activity.tallies) loads.at(id).tally = tally;
  for (const auto& [attempt, id] : moment.activity.running) {
    const std::vector<int>& devices = moment.run.attempts.at(attempt).started.lease.devices;
    loads.at(id).gpus.insert(devices.begin(), devices.end());
    if (devices.empty()) ++loads.at(id).cpu_jobs;
  }
  std::vector<NodeLoad> in_order;
  in_order.reserve(loads.size());
  for (auto& [id, load] : loads) in_order.push_back(std::move(load));
  return in_order;
}

std::string node_line(const NodeLoad& load, std::size_t name_width, const Style& style) {
  const bool has_gpus = !load.offer().devices.empty();
  std::string state = fmt::format("{}/{} {}", load.busy(), load.room(), has_gpus ? "GPUs" : "slots");
  if (has_gpus && load.cpu_jobs > 0) state += fmt::format(" +{} CPU", load.cpu_jobs);
  if (load.node->left_at) state = style.paint(Tone::bad, "gone");
  std::string line =
      fmt::format("  {}  {}  {}", pad_end(cut_middle(one_line(load.node->name()), name_width), name_width),
                  pad_end(state, 11), counted(load.tally.tests, "test"));
  if (load.tally.red > 0) line += ", " + style.paint(Tone::bad, fmt::format("{} failed", load.tally.red));
  return line;
}

/// One character for each node, under a line that counts and explains them.
Strings node_grid(const std::vector<NodeLoad>& loads, Size room, const Style& style) {
  constexpr std::string_view marks = "#+.x";
  constexpr std::array names{"full", "partly", "idle", "gone"};
  const std::size_t per_row = std::max<std::size_t>(room.columns, 3) - 2;
  std::array<std::size_t, names.size()> counts{};
  Strings lines{""};
  for (std::size_t i = 0; i < loads.size(); ++i) {
    const NodeLoad& load = loads[i];
    const bool idle = load.busy() + load.cpu_jobs == 0;
    const std::size_t state = load.node->left_at ? 3 : idle ? 2 : load.busy() < load.room() ? 1 : 0;
    ++counts.at(state);
    if (i >= per_row * (room.rows - 1)) continue;
    if (i % per_row == 0) lines.emplace_back("  ");
    lines.back() += style.paint(load.tally.red > 0 ? Tone::bad : Tone::plain, marks.substr(state, 1));
  }
  Strings parts;
  for (std::size_t state = 0; state < names.size(); ++state) {
    if (counts[state] > 0)
      parts.push_back(fmt::format("{} {} {}", counts[state], names[state], marks[state]));
  }
  lines.front() = fmt::format("  {}: {}", counted(loads.size(), "node"), join(parts, ", "));
  return lines;
}

Strings node_lines(const Moment& moment, Size room, const Style& style) {
  const std::vector<NodeLoad> loads = loads_of(moment);
  if (loads.size() > room.rows)
    return node_grid(loads, {room.columns, std::min<std::size_t>(room.rows, 4)}, style);
  std::size_t name_width = 0;
  for (const NodeLoad& load : loads) name_width = std::max(name_width, width_of(one_line(load.node->name())));
  Strings lines;
  for (const NodeLoad& load : loads)
    lines.push_back(node_line(load, std::min(name_width, room.columns / 3), style));
  return lines;
}

/// The place gives way to the id on a narrow screen.
std::string running_line(const Moment& moment, const Running& item, std::size_t columns, const Style& style) {
  constexpr std::size_t least_for_id = 30;
  const std::string time = fmt::format("{:>7}  ", clock_text(moment.now - item.since));
  const std::string what = doing(moment.run, item.attempt);
  std::string place = "  (" + one_line(moment.run.place_of(item.attempt)) + ")";
  if (time.size() + std::min(width_of(what), least_for_id) + width_of(place) > columns) place.clear();
  const std::size_t room = columns - std::min(columns, time.size() + width_of(place));
  return time + cut_middle(what, room) + style.paint(Tone::faint, place);
}

}  // namespace

Strings live_view(const Moment& moment, Size size, const Style& style) {
  const std::size_t columns = size.columns - 1;  // Terminals disagree on when the last column wraps.
  const std::size_t rows = std::max<std::size_t>(size.rows / 2, 1);
  Strings lines{starting_text(moment)};
  if (moment.run.planned) {
    lines = {bar_line(moment, columns, style), counts_text(moment.run.counts, style)};
    const std::size_t node_rows = std::clamp<std::size_t>(rows - std::min<std::size_t>(rows, 4), 1, 16);
    for (std::string& line : node_lines(moment, {columns, node_rows}, style))
      lines.push_back(std::move(line));
    for (const Running& item : longest_running(moment, 5))
      lines.push_back(running_line(moment, item, columns, style));
  }
  lines.resize(std::min(rows, lines.size()));
  for (std::string& line : lines) line = cut_end(line, columns);
  return lines;
}

std::string progress_line(const Moment& moment, const Style& style) {
  if (!moment.run.planned) return tagged(style, Tone::strong, "WAITING", starting_text(moment));
  std::string text = fmt::format("{}; {}; {}", times_text(moment), jobs_text(moment.run),
                                 counts_text(moment.run.counts, style));
  for (const Running& item : longest_running(moment, 1)) {
    const Seconds age = moment.now - item.since;
    if (age >= Seconds(10))
      text += fmt::format("; {} in {}", clock_text(age), doing(moment.run, item.attempt));
  }
  return tagged(style, Tone::strong, "RUNNING", text);
}

std::string status_text(const Moment& moment, const Strings& why_waiting, const Style& style) {
  const RunRecord& run = moment.run;
  std::string lines = tagged(style, Tone::strong, "STATUS",
                             run.planned ? fmt::format("{}; {}; {}", times_text(moment), jobs_text(run),
                                                       counts_text(run.counts, style))
                                         : starting_text(moment));
  for (const Running& item : longest_running(moment, moment.activity.running.size())) {
    lines += tagged(style, Tone::plain, "running",
                    fmt::format("{:>6}  {}  ({})", clock_text(moment.now - item.since),
                                doing(run, item.attempt), one_line(run.place_of(item.attempt))));
  }
  for (const std::string& reason : why_waiting)
    lines += tagged(style, Tone::plain, "waiting", one_line(reason));
  return lines;
}

std::string counts_text(const Counts& counts, const Style& style) {
  const std::size_t errors = counts.of(Outcome::error) - counts.not_run;
  std::string text = style.paint(Tone::good, fmt::format("{} passed", counts.of(Outcome::passed)));
  if (counts.flaky > 0) text += style.paint(Tone::doubtful, fmt::format(" ({} flaky)", counts.flaky));
  const auto add = [&](std::size_t count, Tone tone, std::string_view word) {
    if (count > 0) text += ", " + style.paint(tone, fmt::format("{} {}", count, word));
  };
  add(counts.of(Outcome::failed), Tone::bad, "failed");
  add(errors, Tone::bad, errors == 1 ? "error" : "errors");
  add(counts.not_run, Tone::bad, "not run");
  add(counts.quarantined, Tone::doubtful, "quarantined");
  for (const Outcome outcome : {Outcome::skipped, Outcome::xfailed, Outcome::xpassed})
    add(counts.of(outcome), Tone::doubtful, name_of(outcome));
  return text;
}

}  // namespace coord::terminal
