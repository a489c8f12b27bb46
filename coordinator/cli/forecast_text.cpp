#include "coordinator/cli/forecast_text.hpp"

#include "common/base/json.hpp"

namespace coord::commands {
namespace {

const Lease* lease_on(const AttemptRecord& attempt, NodeId node) {
  if (attempt.started.node == node) return &attempt.started.lease;
  const auto peer = std::ranges::find(attempt.started.peers, node, &event::Peer::node);
  return peer == attempt.started.peers.end() ? nullptr : &peer->lease;
}

/// The attempts that ran tests, in the order of their start.
std::vector<const AttemptRecord*> attempts_on(const RunRecord& run, NodeId node) {
  std::vector<const AttemptRecord*> attempts;
  for (const auto& [id, attempt] : run.attempts) {
    if (lease_on(attempt, node) != nullptr && !attempt.tests.empty()) attempts.push_back(&attempt);
  }
  return attempts;
}

Seconds length_of(const AttemptRecord& attempt) { return attempt.ended->at - attempt.started.at; }

double share_of_job(const RunRecord& run, const AttemptRecord& attempt) {
  return static_cast<double>(attempt.tests.size()) /
         static_cast<double>(run.jobs[attempt.started.job].cases.size());
}

}  // namespace

std::string forecast_text(const schedule::Forecast& forecast) {
  const RunRecord& run = forecast.run;
  std::string text;
  for (const auto& [id, node] : run.nodes) {
    const Offer& offer = node.joined.offer;
    text += fmt::format(
        "{} ({})\n", offer.name,
        offer.devices.empty() ? counted(offer.cpu_slots, "CPU slot") : describe_devices(offer.devices));
    for (const AttemptRecord* attempt : attempts_on(run, id)) {
      const double share = share_of_job(run, *attempt);
      const std::size_t nodes = 1 + attempt->started.peers.size();
      text += fmt::format("  at {:>7}  for {:>7}  {:<8}  {}{}{}\n", format_duration(attempt->started.at),
                          format_duration(length_of(*attempt)), describe_lease(*lease_on(*attempt, id)),
                          run.plan.jobs[attempt->started.job].label(),
                          share < 1 ? fmt::format(" ({:.0f}% of it)", 100 * share) : "",
                          nodes > 1 ? fmt::format(" (on {} nodes)", nodes) : "");
    }
  }
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (!run.jobs[job].attempts.empty() || run.jobs[job].cases.empty()) continue;
    text += fmt::format("{}: {}\n", run.plan.jobs[job].label(), run.jobs[job].cases.front().result().message);
  }
  text += fmt::format("\n{}, {} of work\nForecast:    {}\nLower bound: {}\n", counted(run.jobs.size(), "job"),
                      format_duration(forecast.total_work), format_duration(forecast.makespan),
                      format_duration(forecast.lower_bound));
  if (forecast.sharing_gain)
    text +=
        fmt::format("--slots-per-gpu auto would save about {}.\n", format_duration(*forecast.sharing_gain));
  return printable(text);
}

std::string forecast_json(const schedule::Forecast& forecast) {
  const RunRecord& run = forecast.run;
  const auto step_json = [&](const AttemptRecord* attempt, NodeId node) -> Json {
    return {{"job", run.plan.jobs[attempt->started.job].label()},
            {"slot", lease_on(*attempt, node)->slot},
            {"start_s", attempt->started.at},
            {"seconds", length_of(*attempt)},
            {"share", share_of_job(run, *attempt)}};
  };
  const auto node_json = [&](const auto& node) -> Json {
    const auto step_here = [&](const AttemptRecord* attempt) { return step_json(attempt, node.first); };
    return {{"name", node.second.name()}, {"plan", json_array(attempts_on(run, node.first), step_here)}};
  };
  return pretty_json({{"makespan_s", forecast.makespan},
                      {"lower_bound_s", forecast.lower_bound},
                      {"auto_saves_s", forecast.sharing_gain.value_or(Seconds(0))},
                      {"work_s", forecast.total_work},
                      {"jobs", run.jobs.size()},
                      {"processes", run.attempts.size()},
                      {"nodes", json_array(run.nodes, node_json)}});
}

}  // namespace coord::commands
