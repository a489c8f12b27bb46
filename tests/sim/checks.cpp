#include "tests/sim/checks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coordinator/record/run_record.hpp"
#include "tests/sim/order.hpp"

namespace coord::sim {
namespace {

const Job& job_of(const Story& story, const Launch& launch) {
  return *std::ranges::find_if(story.plan.jobs, [&](const Job& job) {
    return job.file() == launch.file && &story.file_of(job.launch) == &story.file_of(launch);
  });
}

void check_needs(const Offer& offer, const Job& job, const Lease& lease) {
  const Needs& needs = job.needs;
  const int count = static_cast<int>(lease.devices.size());
  const bool enough = needs.gpus == GpuCount::range ? count >= needs.min_gpus && count <= needs.max_gpus
                      : needs.gpus == GpuCount::all ? count >= 1
                                                    : count == (offer.devices.empty() ? 0 : 1);
  if (!enough) throw Error("{} got {} GPUs", job.file(), count);
  for (const int device : lease.devices) {
    if (offer.devices[device].arch != offer.devices[lease.devices[0]].arch)
      throw Error("{} got two architectures", job.file());
  }
}

/// By what the coordinator was told of the jobs, whether that is true or not.
void check_memory(const Story& story, const Offer& offer, const Device& device,
                  const std::vector<const msg::Assign*>& running) {
  std::vector<const Job*> jobs;
  for (const msg::Assign* attempt : running) {
    if (std::ranges::count(attempt->lease.devices, device.index) > 0)
      jobs.push_back(&job_of(story, attempt->launch));
  }
  if (jobs.size() < 2) return;
  if (!device.shareable) throw Error("GPU {} of {} is shared, which it forbids", device.index, offer.name);
  std::uint64_t booked = 0;
  for (const Job* job : jobs) {
    const auto& uses = story.estimates[job - story.plan.jobs.data()].gpu_use;
    if (job->needs.gpu_memory) {
      booked += *job->needs.gpu_memory;
    } else if (offer.packs_gpus) {
      if (!uses.contains(device.arch)) throw Error("{} has neighbours, and was never measured", job->file());
      booked += uses.at(device.arch).load->device_bytes;
    }
  }
  if (booked > device.memory_bytes.value_or(0) / 100 * 85)
    throw Error("the memory of GPU {} of {} is overbooked", device.index, offer.name);
}

/// An outcome may be taken back in the open, or give way to a failure. Nothing else may follow it.
void check_single_outcome(const RunRecord& run, const event::TestEnded& ended) {
  const CaseRecord& test = run.jobs[ended.job].cases[ended.test];
  if (ended.result.type == memory_failure) throw Error("{} has a try that neighbours spoiled", test.test.id);
  if (test.settled && !ended.replaces && (test.red() || !is_red(ended.result.outcome)))
    throw Error("{} has 2 outcomes", test.test.id);
}

/// A GPU that is out of service gets no work, unless the run has said that it has no other way.
void check_retired_gpus(const RunRecord& run, const event::AttemptAssigned& assigned) {
  if (run.open_attempts.contains(assigned.attempt)) return;
  const std::string& node = run.nodes.at(assigned.node).name();
  for (const event::Fault& fault : run.faults) {
    if (!fault.device || fault.node != node ||
        std::ranges::count(assigned.lease.devices, fault.device->index) == 0)
      continue;
    const std::string start = fmt::format("GPU {} of {} is used again", fault.device->index, node);
    const auto says_so = [&](const std::string& warning) { return warning.starts_with(start); };
    if (!fault.by_suspicion || std::ranges::none_of(run.warnings, says_so))
      throw Error("attempt {} got a GPU that is out of service", assigned.attempt);
  }
}

void check_nodes(const RunRecord& run, const event::NodeJoined& joined, const Story& story) {
  if (std::ranges::count(story.offers, joined.offer.name, &Offer::name) == 0)
    throw Error("{} counts twice", joined.offer.name);
  for (const auto& [id, node] : run.nodes) {
    if (!node.left_at && node.name() == joined.offer.name) throw Error("{} is there twice", node.name());
  }
}

RunRecord replay(const Story& story, const std::vector<Event>& journal) {
  RunRecord run;
  for (const Event& event : journal) {
    std::visit(Overloaded{[&](const event::TestEnded& ended) { check_single_outcome(run, ended); },
                          [&](const event::AttemptAssigned& assigned) {
                            check_retired_gpus(run, assigned);
                            check_order(run, assigned);
                          },
                          [&](const event::AttemptStarted& started) { check_neighbours(run, started); },
                          [&](const event::NodeJoined& joined) { check_nodes(run, joined, story); },
                          [](const auto&) {}},
               event);
    run.apply(event);
  }
  return run;
}

void check_faults(const Story& story, const RunRecord& run) {
  for (const event::Fault& fault : run.faults) {
    if (contains(fault.text, "protocol")) throw Error("{}: {}", fault.node, fault.text);
    const bool is_sick = story.first_gpu_is_sick && fault.node == story.offers[0].name && fault.device &&
                         fault.device->index == 0;
    if (fault.device && !fault.by_suspicion && !is_sick)
      throw Error("a sound GPU of {} was retired", fault.node);
  }
}

bool resets_gpus(const StoryTest& test) { return test.temper == Temper::resets_hive; }

/// The causes for which a sound test or file may be red: its process, node or GPU really did fail.
bool is_misfortune(const Result& result) {
  return result.type == sick_failure ||
         (result.type == error_type::crash && !contains(result.message, "reset"));
}

void check_test(const CaseRecord& test, const CaseRecord* previous, const StoryTest& truth,
                bool file_is_red) {
  const Result& result = test.result();
  if (result.type == error_type::not_run) {
    if (file_is_red && contains(result.message, "its process ended")) return;
    throw Error("{} was not run: {}", truth.id, result.message);
  }
  for (const Try& one : test.tries) {
    if (one.result.type == reset_failure) throw Error("{} has a try that a reset spoiled", truth.id);
  }
  // No process can have both a test that ends it and the one after.
  const bool lacks_previous =
      truth.temper == Temper::needs_previous && previous->red() && is_misfortune(previous->result());
  const Temper temper = lacks_previous ? Temper::flaky : truth.temper;
  const bool must_pass = temper == Temper::passes || temper == Temper::needs_previous;
  const bool is_sound = must_pass || temper == Temper::skips;
  if (!is_sound && temper != Temper::flaky && !test.red()) throw Error("{} is green by accident", truth.id);
  if (is_sound && test.red() && !is_misfortune(result) && result.type != teardown_failure)
    throw Error("{} is red by accident", truth.id);
  if (!test.red() && (result.outcome == Outcome::skipped) != (temper == Temper::skips))
    throw Error("{} is {} by accident", truth.id, name_of(result.outcome));
}

void check_file_case(const Job& job, const StoryFile& truth, const JobRecord& record,
                     const CaseRecord* file) {
  const bool is_red = file != nullptr && file->red();
  const FileTemper temper = truth.temper;
  if ((temper == FileTemper::bad_import || temper == FileTemper::crashes_at_import) && !is_red)
    throw Error("{} has no error for its import", job.file());
  if (temper == FileTemper::dies_at_exit && std::ranges::none_of(record.cases, &CaseRecord::red))
    throw Error("{} is green, though it dies at exit", job.file());
  if (temper == FileTemper::leaks && !truth.tests.empty() &&
      std::ranges::none_of(record.cases, &CaseRecord::red))
    throw Error("{} is green, though its teardown fails", job.file());
  if (temper == FileTemper::skipped && file == nullptr)
    throw Error("{} is not reported as skipped", job.file());
  if (!is_red) return;
  if (file->result().type == error_type::not_run)
    throw Error("{} was not run: {}", job.file(), file->result().message);
  const bool is_sound =
      temper == FileTemper::sound || temper == FileTemper::skipped || temper == FileTemper::has_fixture;
  const bool is_culprit = !job.launch.collects() && std::ranges::any_of(truth.tests, resets_gpus);
  if (is_sound && !is_culprit && !is_misfortune(file->result()))
    throw Error("{} is red by accident", job.file());
}

void check_job(const Job& job, const StoryFile& truth, const JobRecord& record) {
  std::vector<const CaseRecord*> tests(truth.tests.size());
  const CaseRecord* file = nullptr;
  for (const CaseRecord& test : record.cases) {
    const std::size_t index = truth.index_of(test.test.id);
    const bool is_test = index < tests.size() && truth.tests[index].id == test.test.id;
    if (!is_test && test.test.id != job.file()) throw Error("{} is no test of {}", test.test.id, job.file());
    if (std::exchange(is_test ? tests[index] : file, &test) != nullptr)
      throw Error("{} is in the report twice", test.test.id);
  }
  check_file_case(job, truth, record, file);
  const bool file_is_red = file != nullptr && file->red();
  // A file that never named its tests stands for them.
  const bool file_speaks = !record.digest && (file_is_red || truth.temper == FileTemper::skipped);
  for (std::size_t index = 0; index < tests.size(); ++index) {
    if (tests[index] != nullptr) {
      check_test(*tests[index], index > 0 ? tests[index - 1] : nullptr, truth.tests[index], file_is_red);
    } else if (!file_speaks) {
      throw Error("{} is not in the report", truth.tests[index].id);
    }
  }
}

/// Once any node has had GPUs, no outcome of a job with `gpus = "auto"` comes from a CPU.
void check_automatic_gpus(const RunRecord& run) {
  if (std::ranges::all_of(run.nodes,
                          [](const auto& node) { return node.second.joined.offer.devices.empty(); }))
    return;
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (run.plan.jobs[job].needs.gpus != GpuCount::automatic) continue;
    for (const CaseRecord& test : run.jobs[job].cases) {
      const auto attempt = test.tries.back().attempt;
      if (attempt && run.attempts.at(*attempt).started.lease.devices.empty())
        throw Error("{} ran without a GPU", test.test.id);
    }
  }
}

/// Where only the coordinator fails, what has passed at an agent is not run again for want of its result.
void check_adoption(const std::vector<Event>& journal, const Passes& passes) {
  std::map<AttemptId, const event::AttemptAssigned*> assigned;
  std::set<std::pair<AttemptId, TestIndex>> stored;
  for (const Event& event : journal) {
    if (const auto* work = std::get_if<event::AttemptAssigned>(&event)) assigned[work->attempt] = work;
    if (const auto* ended = std::get_if<event::TestEnded>(&event); ended != nullptr && ended->attempt)
      stored.emplace(*ended->attempt, ended->test);
  }
  for (const auto& [attempt, position] : passes) {
    const event::AttemptAssigned& work = *assigned.at(attempt);
    if (!std::holds_alternative<event::role::RunTests>(work.role) || work.gpu_failed) continue;
    if (position >= work.tests.size()) throw Error("the collection of attempt {} was lost", attempt);
    const TestIndex test = work.tests[position];
    if (std::ranges::count(work.lead_in, test) == 0 && !stored.contains({attempt, test}))
      throw Error("the result of f{}'s case {} in attempt {} was lost", work.job, test, attempt);
  }
}

void check_hive(const RunRecord& run) {
  const CaseRecord& culprit = run.jobs[0].cases[0];
  if (run.counts.red() != 1 || !culprit.red() || run.counts.flaky > 0 || !run.faults.empty())
    throw Error("a test that resets its hive is not the run's one failure");
  std::set<int> in_service;
  for (const auto& [id, attempt] : run.attempts) {
    if (attempt.started.at > culprit.tries.back().ended_at)
      in_service.insert(attempt.started.lease.devices.at(0));
  }
  if (in_service.size() != 8) throw Error("{} of 8 GPUs are in service after the resets", in_service.size());
}

/// Every attempt has as many nodes as its job needs, and none twice.
void check_groups(const RunRecord& run) {
  for (const auto& [id, attempt] : run.attempts) {
    std::set<NodeId> nodes{attempt.started.node};
    for (const event::Peer& peer : attempt.started.peers) nodes.insert(peer.node);
    if (std::ssize(nodes) != run.plan.jobs[attempt.started.job].needs.nodes)
      throw Error("attempt {} has {}", id, counted(nodes.size(), "node"));
  }
}

/// It waits for the jobs that were there first, and for one round of others. All of them take over 40 s.
void check_crowd(const RunRecord& run) {
  constexpr Seconds two_rounds{8};
  const Seconds wait =
      run.attempts.at(run.jobs[0].attempts.front()).started.at - run.attempts.at(0).started.at;
  if (wait > two_rounds) throw Error("the job of several nodes waited for {}", format_duration(wait));
}

}  // namespace

void check_leases(const Story& story, const Offer& offer, const std::vector<const msg::Assign*>& running) {
  for (const Device& device : offer.devices) check_memory(story, offer, device, running);
  std::vector<int> shares(offer.devices.size());
  std::set<std::string> locks;
  for (const msg::Assign* attempt : running) {
    const Job& job = job_of(story, attempt->launch);
    const Lease& lease = attempt->lease;
    check_needs(offer, job, lease);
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

void check_outcomes(const Story& story, const std::vector<Event>& journal, const Passes& passes) {
  const RunRecord run = replay(story, journal);
  if (run.ended->stop != event::Stop::finished) throw Error("the run stopped early: {}", run.ended->reason);
  check_faults(story, run);
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    if (!has_failed_set_up(run, id))
      check_job(run.plan.jobs[id], story.file_of(run.plan.jobs[id].launch), run.jobs[id]);
  }
  check_automatic_gpus(run);
  check_groups(run);
  if (story.kind == Kind::crowd) check_crowd(run);
  if (story.kind == Kind::coordinator_only) check_adoption(journal, passes);
  if (story.kind == Kind::hive) check_hive(run);
}

}  // namespace coord::sim
