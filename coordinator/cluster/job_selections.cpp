#include "coordinator/cluster/job_selections.hpp"

#include <algorithm>

#include "coordinator/suite/selection/unmatched_ids.hpp"

namespace coord::cluster {

void JobSelections::add_to(msg::Assign& assignment, JobId job) {
  // All nodes of a group must select and skip alike, so the lead's place decides.
  const event::AttemptAssigned& lead = run_.open_attempts.at(assignment.attempt).assigned;
  const event::NodeJoined& joined = run_.nodes.at(lead.node).joined;
  const Site site = site_of(joined.facts, joined.offer.devices, lead.lease);
  const Job& planned = run_.plan.jobs[job];
  const bool has_companions = planned.joined && !planned.joined->empty();
  const auto selection_of = [&](const Job& member) {
    suite::Applied applied = suite::apply_skips(run_.plan, member, site);
    if (!applied.selection.skips.empty()) {
      auto& in_force = skips_in_force_[assignment.attempt].skips;
      in_force.insert(in_force.end(), applied.selection.skips.begin(), applied.selection.skips.end());
    }
    // Where other files need the session, a file is skipped test by test.
    if (applied.skip_file && has_companions) {
      applied.selection.skips.push_back({.number = member.skips.front(), .reason = *applied.skip_file});
    } else {
      assignment.skip_file = std::move(applied.skip_file);
    }
    return std::move(applied.selection);
  };
  assignment.launch.selection = selection_of(planned);
  if (planned.joined) {
    auto& companions = assignment.companions.emplace();
    for (const JobId other : *planned.joined)
      companions.push_back({run_.plan.jobs[other].file(), selection_of(run_.plan.jobs[other])});
  }
}

void JobSelections::on_collected(const msg::Collected& collected) {
  ids_found_.insert(collected.ids_found.begin(), collected.ids_found.end());
  if (const auto skips = skips_in_force_.extract(collected.attempt))
    skip_tally_.record(skips.mapped(), collected.skips_matched);
}

std::optional<std::string> JobSelections::skip_on_every_node(JobId job) const {
  std::optional<std::string> reason;
  for (const auto& [id, node] : run_.nodes) {
    const std::vector<Device>& devices = node.joined.offer.devices;
    for (std::size_t index = 0; index < std::max<std::size_t>(devices.size(), 1); ++index) {
      const Site site{node.joined.facts, devices, devices.empty() ? nullptr : &devices[index]};
      reason = suite::apply_skips(run_.plan, run_.plan.jobs[job], site).skip_file;
      if (!reason) return std::nullopt;
    }
  }
  return reason;
}

void JobSelections::report_unmatched_ids(schedule::Sink& sink, Seconds now) const {
  const auto ids_of = [this](JobId job) {
    Strings ids;
    for (const CaseRecord& record : run_.jobs[job].cases) ids.push_back(record.test.id);
    return ids;
  };
  // A run without any case has an exit status of its own.
  const bool could_pass = run_.counts.cases > 0 || run_.plan.shard;
  for (const auto& [job, id] : suite::unmatched_ids(run_.plan, ids_of, ids_found_)) {
    const std::string message = id + " matched no test of this run";
    // One that --last-failed remembers may well have been renamed since.
    if (!could_pass || std::ranges::count(run_.plan.scope.ids, id) == 0) {
      sink.emit(event::Warning{.text = message});
      continue;
    }
    const auto test = static_cast<TestIndex>(run_.jobs[job].cases.size());
    sink.emit(event::CasesAdded{.job = job, .cases = {{.id = id, .name = id}}});
    sink.emit(event::TestEnded{job, test, std::nullopt, now, error_result(error_type::collection, message)});
  }
}

}  // namespace coord::cluster
