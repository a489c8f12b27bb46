#include "coordinator/suite/ctest/ctest_selection.hpp"

#include <algorithm>
#include <span>

#include "common/model/job_links.hpp"
#include "coordinator/suite/ctest/ctest_order.hpp"
#include "coordinator/suite/skips/skips.hpp"

namespace coord::suite {

void apply_ctest_filters(const CtestList& list, CandidateJobs& candidates) {
  for (CandidateJob& candidate : candidates) {
    Launch& launch = candidate.job.launch;
    if (!launch.ctest) continue;
    for (const TestFilter& filter : std::exchange(launch.selection.all_of, {})) {
      if (!list.tests.at(launch.file).matches(launch.file, filter))
        candidate.leave_out(describe_filter(filter) + " does not match it");
    }
  }
}

void select_fixtures(const CtestList& list, CandidateJobs& candidates) {
  std::multimap<std::string, CandidateJob*> by_fixture;
  std::vector<const CandidateJob*> open;
  for (CandidateJob& candidate : candidates) {
    if (!candidate.job.launch.ctest) continue;
    const CtestEntry& entry = list.tests.at(candidate.job.file());
    for (const std::string& fixture : entry.fixtures_set_up) by_fixture.emplace(fixture, &candidate);
    for (const std::string& fixture : entry.fixtures_cleaned_up) by_fixture.emplace(fixture, &candidate);
    if (candidate.selected()) open.push_back(&candidate);
  }
  while (!open.empty()) {
    const Launch& launch = open.back()->job.launch;
    open.pop_back();
    if (launch.ctest->disabled) continue;
    for (const std::string& fixture : list.tests.at(launch.file).fixtures_required) {
      while (const auto found = by_fixture.extract(fixture)) {
        found.mapped()->left_out.clear();
        open.push_back(found.mapped());
      }
    }
  }
}

std::string cut_ctest_shard(const CtestList& list, const Shard& shard, const EstimateOf& estimate_of,
                            CandidateJobs& candidates) {
  std::vector<CandidateJob*> selected;
  std::vector<Job> jobs;
  for (CandidateJob& candidate : candidates) {
    if (!candidate.selected()) continue;
    selected.push_back(&candidate);
    jobs.push_back(candidate.job);
  }
  order_ctest_jobs(list, jobs);
  // A fixture can be set up in each shard, unless its set-up has to follow another test itself.
  const auto is_plain = [](const Predecessor& link) {
    return link.uses_files && !link.must_pass && !link.cleans_up;
  };
  std::vector<bool> stands_alone(jobs.size());
  for (JobId job = 0; job < jobs.size(); ++job)
    stands_alone[job] = std::ranges::none_of(jobs[job].after, is_plain);
  for (Job& job : jobs) {
    for (Predecessor& link : job.after)
      link.same_node = is_plain(link) || (link.must_pass && !stands_alone[link.job]);
  }

  const auto time_of = [&](const Job& job) {
    const Estimate estimate = estimate_of ? estimate_of(job) : Estimate{};
    return estimate.known ? estimate.work : Seconds(1);
  };
  // The first of each group stands for all of it.
  const std::vector<std::vector<JobId>> groups = jobs_on_one_node(jobs);
  std::map<std::string, Seconds> others_time;
  for (const std::vector<JobId>& group : groups) {
    for (const JobId job : std::span(group).subspan(1)) {
      selected[job]->leave_out("it goes with another");
      others_time[jobs[group.front()].label()] += time_of(jobs[job]);
    }
  }
  const auto estimate_of_group = [&](const Job& job) -> Estimate {
    const auto others = others_time.find(job.label());
    if (others != others_time.end()) return {.work = time_of(job) + others->second, .known = true};
    return estimate_of ? estimate_of(job) : Estimate{};
  };
  std::string digest = cut_shard(shard, estimate_of_group, {}, candidates);
  for (const std::vector<JobId>& group : groups) {
    for (const JobId job : group) selected[job]->left_out = selected[group.front()]->left_out;
  }
  select_fixtures(list, candidates);
  return digest;
}

}  // namespace coord::suite
