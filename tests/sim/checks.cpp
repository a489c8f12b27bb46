#include "tests/sim/checks.hpp"

#include <algorithm>
#include <set>

#include "coordinator/record/run_record.hpp"

namespace coord::sim {
namespace {

const Job& job_named(const Story& story, const std::string& file) {
  return *std::ranges::find(story.plan.jobs, file, &Job::file);
}

/// A restarted agent counts twice until its old session expires, so a run may start without its GPUs.
bool started_with_gpus(const std::vector<Event>& journal) {
  Seconds planned_at = never;
  for (const Event& event : journal) {
    if (const auto* planned = std::get_if<event::Planned>(&event)) planned_at = planned->at;
    const auto* joined = std::get_if<event::NodeJoined>(&event);
    if (joined != nullptr && !joined->offer.devices.empty()) return joined->at <= planned_at;
  }
  return false;
}

void check_needs(const Offer& offer, const Job& job, const Lease& lease, int automatic_gpus) {
  const Needs& needs = job.needs;
  const int count = static_cast<int>(lease.devices.size());
  const bool enough = needs.gpus == GpuCount::range ? count >= needs.min_gpus && count <= needs.max_gpus
                      : needs.gpus == GpuCount::all ? count >= 1
                                                    : count == automatic_gpus;
  if (!enough) throw Error("{} got {} GPUs", job.file(), count);
  for (const int device : lease.devices) {
    if (offer.devices[device].arch != offer.devices[lease.devices[0]].arch)
      throw Error("{} got two architectures", job.file());
  }
}

bool was_not_run(const CaseRecord& test) { return test.result().type == error_type::not_run; }

void check_outcome(const CaseRecord& test, const StoryTest& truth) {
  const Result& result = test.result();
  if (was_not_run(test)) throw Error("{} was not run: {}", test.test.id, result.message);
  const bool cannot_pass = truth.temper == Temper::fails || truth.temper == Temper::crashes;
  if (cannot_pass && !test.red()) throw Error("{} is green by accident", test.test.id);
  if (truth.temper == Temper::passes && test.red() && result.type.empty())
    throw Error("{} is red by accident", test.test.id);
}

bool lost_a_gpu(const RunRecord& run) {
  return std::ranges::any_of(run.faults, [](const event::Fault& fault) { return fault.device.has_value(); });
}

/// Every job fits the first agent, but another that restarted may have filled its place by counting twice.
bool lacked_the_first_agent(const Story& story, const std::vector<Event>& journal) {
  bool came = false;
  for (const Event& event : journal) {
    if (std::holds_alternative<event::RunResumed>(event)) came = false;
    if (const auto* joined = std::get_if<event::NodeJoined>(&event))
      came = came || joined->offer.name.starts_with(story.offers[0].name);
  }
  return !came;
}

/// Only a test whose GPU was found sick may get a second outcome.
void check_final_results(const std::vector<Event>& journal, const RunRecord& run) {
  if (lost_a_gpu(run)) return;
  std::set<std::pair<JobId, TestIndex>> settled;
  for (const Event& event : journal) {
    const auto* ended = std::get_if<event::TestEnded>(&event);
    if (ended != nullptr && ended->replaces) settled.erase({ended->job, ended->test});
    if (ended == nullptr || ended->will_rerun || settled.emplace(ended->job, ended->test).second) continue;
    throw Error("{} has 2 outcomes", run.jobs[ended->job].cases[ended->test].test.id);
  }
}

}  // namespace

void check_leases(const Story& story, const std::vector<Event>& journal, const Offer& offer,
                  const std::vector<const msg::Assign*>& running) {
  std::vector<int> shares(offer.devices.size());
  std::set<std::string> locks;
  const int automatic_gpus = started_with_gpus(journal) ? 1 : 0;
  for (const msg::Assign* attempt : running) {
    const Job& job = job_named(story, attempt->launch.file);
    const Lease& lease = attempt->lease;
    check_needs(offer, job, lease, automatic_gpus);
    const bool alone = lease.devices.size() > 1 || job.needs.exclusive != Exclusive::no;
    for (const int device : lease.devices) {
      shares[device] += alone ? offer.slots_per_gpu : 1;
      if (shares[device] > offer.slots_per_gpu)
        throw Error("GPU {} of {} is leased twice", device, offer.name);
    }
    for (const std::string& lock : job.needs.locks) {
      if (!locks.insert(lock).second) throw Error("the lock {} is held twice on {}", lock, offer.name);
    }
    if (job.needs.exclusive == Exclusive::node && running.size() > 1)
      throw Error("{} shares its node", job.file());
  }
}

void check_outcomes(const Story& story, const std::vector<Event>& journal) {
  RunRecord run;
  for (const Event& event : journal) run.apply(event);
  if (run.ended->stop != event::Stop::finished) throw Error("the run stopped early: {}", run.ended->reason);
  for (const event::Fault& fault : run.faults) {
    if (contains(fault.text, "protocol")) throw Error("{}: {}", fault.node, fault.text);
  }
  check_final_results(journal, run);

  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const std::string& file = run.plan.jobs[id].file();
    const auto& cases = run.jobs[id].cases;
    const bool never_collected = !run.jobs[id].digest && cases.size() == 1 && cases[0].red() &&
                                 cases[0].result().type == error_type::crash;
    const bool outgrew_the_cluster = lost_a_gpu(run) && run.plan.jobs[id].needs.min_gpus > 1;
    const bool fit_nowhere =
        std::ranges::any_of(cases, was_not_run) && lacked_the_first_agent(story, journal);
    if (never_collected || outgrew_the_cluster || fit_nowhere) continue;
    for (const auto& [test_id, truth] : story.tests.at(file)) {
      const auto is_it = [&, &wanted = test_id](const CaseRecord& test) { return test.test.id == wanted; };
      const auto count = std::ranges::count_if(cases, is_it);
      if (count != 1) throw Error("{} is in the report {} times", test_id, count);
      check_outcome(*std::ranges::find_if(cases, is_it), truth);
    }
    if (cases.size() != story.tests.at(file).size())
      throw Error("{} has cases that are no tests of it", file);
  }
}

}  // namespace coord::sim
