#include "coordinator/store/history/gpu_use.hpp"

#include <algorithm>

#include "common/base/digest.hpp"
#include "common/wire/packing.hpp"
#include "coordinator/record/gpu_room.hpp"
#include "coordinator/record/own_skips.hpp"
#include "coordinator/store/history/job_history.hpp"

namespace coord::store {
namespace {

std::string source_of(const Job& job) {
  const Launch& launch = job.launch;
  return digest_of(job.file_digest + wire::pack(launch.env) + wire::pack(launch.args) +
                   wire::pack(launch.command) + wire::pack(launch.wrapper))
      .substr(0, 16);
}

const Device& device_of(const RunRecord& run, AttemptId id) {
  return run.node_of(id).joined.offer.devices.at(run.attempts.at(id).started.lease.devices.front());
}

/// A skip becomes an outcome only if it came without neighbours, or was known already.
void update_skips(GpuUse& use, const RunRecord& run, JobId job, const std::set<AttemptId>& attempts) {
  for (const CaseRecord& test : run.jobs[job].cases) {
    if (!test.settled || !test.tries.back().attempt || !attempts.contains(*test.tries.back().attempt))
      continue;
    const bool is_skip = is_own_skip(test.result());
    if (!is_skip && use.skips.empty()) continue;
    const auto [key, reason] =
        skip_digests(test.test.id, test.result(), device_of(run, *test.tries.back().attempt));
    if (is_skip) {
      use.skips[key] = reason;
    } else {
      use.skips.erase(key);
    }
  }
}

/// The time of the job's tests, if each had its last try in one of these attempts.
std::optional<Seconds> work_within(const JobRecord& record, const std::set<AttemptId>& attempts) {
  Seconds work{};
  for (const CaseRecord& test : record.cases) {
    if (!test.settled || !test.tries.back().attempt || !attempts.contains(*test.tries.back().attempt))
      return std::nullopt;
    work += test.result().duration;
  }
  return work;
}

}  // namespace

std::optional<GpuUse> still_valid(GpuUse use, const Job& job) {
  // A plan that was made without GPUs cannot tell, and only a forecast goes by `workers`.
  if (job.file_digest.empty()) return GpuUse{.workers = use.workers};
  if (use.source != source_of(job)) return std::nullopt;
  if (!use.selection.empty() && use.selection != selection_of(job)) use.load.reset();
  if (use.selection != selection_of(job) || job.launch.selection.piece) use.tests = 0;
  return use;
}

std::set<JobId> outgrown_jobs(const RunRecord& run) {
  std::set<JobId> jobs;
  for (const auto& [id, attempt] : run.attempts) {
    if (attempt.ended && attempt.ended->sharing)
      jobs.insert(attempt.ended->sharing->outgrown.begin(), attempt.ended->sharing->outgrown.end());
  }
  return jobs;
}

GpuUse updated_gpu_use(const std::optional<GpuUse>& before, const RunRecord& run, JobId job,
                       const std::vector<AttemptId>& attempts, bool is_whole, bool may_have_grown) {
  const Job& planned = run.plan.jobs[job];
  GpuUse use =
      before && before->source == source_of(planned) ? *before : GpuUse{.source = source_of(planned)};
  update_skips(use, run, job, {attempts.begin(), attempts.end()});

  std::optional<Load> load;
  std::set<AttemptId> measured;
  std::optional<int> contention;
  for (const AttemptId id : attempts) {
    const AttemptRecord& attempt = run.attempts.at(id);
    if (!attempt.ended) continue;
    if (attempt.ended->sharing) contention = std::max(contention, attempt.ended->sharing->contention);
    const auto own = load_of(attempt.ended->usage);
    if (!own || attempt.tests.empty()) continue;
    load = larger_of(load.value_or(Load{}), *own);
    measured.insert(id);
  }
  // It fades, so that one run on a busy machine does not keep a job alone for good.
  use.contention = std::max(contention.value_or(0), use.contention * 3 / 4);

  const std::string selection = selection_of(planned);
  const auto work = is_whole ? work_within(run.jobs[job], measured) : std::nullopt;
  if (load && work && (selection.empty() || !use.load || !use.selection.empty())) {
    use.load = load;
    use.selection = selection;
    use.work = *work;
    use.tests = planned.launch.selection.piece || planned.joined ? 0 : run.jobs[job].collected_count;
  } else if (may_have_grown && !load) {
    use.load.reset();
  } else if (load && use.load) {
    // Some of its tests show only how much memory it takes at least.
    use.load = larger_of(*use.load, {.device_bytes = load->device_bytes, .host_bytes = load->host_bytes});
  }
  const AttemptId last = attempts.back();
  use.workers =
      use.load ? workers_that_fit(*use.load, run.node_of(last).joined.offer, device_of(run, last)) : 1;
  return use;
}

}  // namespace coord::store
