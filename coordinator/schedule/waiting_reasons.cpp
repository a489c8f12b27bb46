#include "coordinator/schedule/waiting_reasons.hpp"

#include <algorithm>

#include "coordinator/schedule/absent_node.hpp"

namespace coord::schedule {
namespace {

/// Nodes that have left count, also those from before a resume.
bool held_on_any_node(const Condition& when, const RunRecord& run) {
  return std::ranges::any_of(run.nodes, [&](const auto& node) {
    return holds(when, {node.second.joined.facts, node.second.joined.offer.devices});
  });
}

std::string why_line_waits(const SchedulerState& state, const Backlog::LineKey& line,
                           std::optional<NodeId> reserved) {
  const Needs& needs = state.needs_at(line.needs);
  if (!state.pool.could_fit(needs)) return state.pool.explain_misfit(needs);
  if (needs.nodes > 1) return fmt::format("it needs room on {} at once", counted(needs.nodes, "node"));
  if (needs.whole_run) return "it runs when nothing else does";
  if (!needs.run_locks.empty()) return "it needs a slot while nothing holds " + join(needs.run_locks, " or ");
  if (is_wide(needs) && reserved) {
    return fmt::format("it needs several slots at once, and {} is being emptied",
                       state.run.nodes.at(*reserved).name());
  }
  if (!needs.locks.empty())
    return "it needs a slot on a node where nothing holds " + join(needs.locks, " or ");
  if (state.sharing.fills_gpu(needs)) return "it waits for a GPU to itself";
  if (!line.avoid.empty()) return "it waits for a place where it has not failed";
  return "every slot that suits is busy";
}

Result not_run(const std::string& reason) { return error_result(error_type::not_run, "not run: " + reason); }

}  // namespace

Strings explain_backlog(const SchedulerState& state, std::optional<NodeId> reserved) {
  Strings reasons;
  for (const auto* line : state.backlog.by_priority()) {
    const JobId job = line->second.begin()->second.job;
    const std::size_t others = line->second.size() - 1;
    reasons.push_back(fmt::format("{}{}: {}", state.run.plan.jobs[job].label(),
                                  others > 0 ? fmt::format(" and {} more", others) : "",
                                  why_line_waits(state, line->first, reserved)));
  }
  return reasons;
}

Result result_of_stranded(const SchedulerState& state, const WorkItem& item, const WhySkipped& why_skipped,
                          const std::vector<Offer>& offers) {
  const Needs& needs = state.needs_of(item.job);
  if (const Offer* absent = only_absent_match(needs.when, state.run, offers)) {
    return not_run(fmt::format("it needs an agent with {}, and {} could not serve this run",
                               describe_condition(needs.when), absent->name));
  }
  if (item.purpose == Purpose::first) {
    if (!held_on_any_node(needs.when, state.run))
      return skipped_result(fmt::format("{}{}", no_agent_has, describe_condition(needs.when)));
    if (const auto reason = why_skipped ? why_skipped(item.job) : std::nullopt)
      return skipped_result(*reason);
  }
  if (item.only_on.empty() || !state.pool.could_fit(needs)) return not_run(state.pool.explain_misfit(needs));
  return not_run(
      "no node suits both it and the tests whose files it may need. If it needs none, set `same_node = "
      "false`");
}

}  // namespace coord::schedule
