#include "coordinator/cli/forecast_text.hpp"

namespace coord::commands {
namespace {

/// The attempts that ran tests, in the order of their start.
std::vector<const AttemptRecord*> attempts_on(const RunRecord& run, NodeId node) {
  std::vector<const AttemptRecord*> attempts;
  for (const auto& [id, attempt] : run.attempts) {
    if (attempt.started.node == node && !attempt.tests.empty()) attempts.push_back(&attempt);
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
      text += fmt::format("  at {:>7}  for {:>7}  {:<8}  {}{}\n", format_duration(attempt->started.at),
                          format_duration(length_of(*attempt)), describe_lease(attempt->started.lease),
                          run.plan.jobs[attempt->started.job].label(),
                          share < 1 ? fmt::format(" ({:.0f}% of it)", 100 * share) : "");
    }
  }
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (!run.jobs[job].attempts.empty() || run.jobs[job].cases.empty()) continue;
    text += fmt::format("{}: {}\n", run.plan.jobs[job].label(), run.jobs[job].cases.front().result().message);
  }
  text += fmt::format("\n{}, {} of work\nForecast:    {}\nLower bound: {}\n", counted(run.jobs.size(), "job"),
                      format_duration(forecast.total_work), format_duration(forecast.makespan),
                      format_duration(forecast.lower_bound));
  return printable(text);
}

std::string forecast_json(const schedule::Forecast& forecast) {
  const RunRecord& run = forecast.run;
  Strings nodes;
  for (const auto& [id, node] : run.nodes) {
    Strings jobs;
    for (const AttemptRecord* attempt : attempts_on(run, id)) {
      jobs.push_back(
          fmt::format(R"({{"job": {}, "slot": {}, "start_s": {:.3f}, "seconds": {:.3f}, "share": {:.4f}}})",
                      json_quote(run.plan.jobs[attempt->started.job].label()), attempt->started.lease.slot,
                      attempt->started.at.count(), length_of(*attempt).count(), share_of_job(run, *attempt)));
    }
    nodes.push_back(fmt::format("{{\"name\": {}, \"plan\": [\n    {}]}}", json_quote(node.name()),
                                join(jobs, ",\n    ")));
  }
  return fmt::format(
      "{{\"makespan_s\": {:.3f}, \"lower_bound_s\": {:.3f}, \"work_s\": {:.3f}, \"jobs\": {}, \"processes\": "
      "{}, \"nodes\": [\n  {}]}}\n",
      forecast.makespan.count(), forecast.lower_bound.count(), forecast.total_work.count(), run.jobs.size(),
      run.attempts.size(), join(nodes, ",\n  "));
}

}  // namespace coord::commands
