#include "coordinator/store/history/job_history.hpp"

#include <algorithm>
#include <bit>

#include "common/base/digest.hpp"
#include "common/wire/packing.hpp"

namespace coord::store {

void TestHistory::add_time(Seconds time) {
  usual = expected ? usual + (latest - usual) / 8 : time;
  expected = (expected.value_or(time) + time) / 2;
  latest = time;
}

int TestHistory::flakes() const {
  // A single recovery is what a fix looks like.
  const std::uint32_t recoveries = (red_runs >> 1U) & ~red_runs;
  return std::popcount(mixed_runs | (std::popcount(recoveries) > 1 ? recoveries << 1U : 0U));
}

bool TestHistory::newly_slow() const { return latest >= 2 * usual && latest - usual >= Seconds(0.5); }

std::string selection_of(const Job& job) {
  // What rules take out of a job, or give it as arguments, is the same in every run.
  const Selection& selection = job.launch.selection;
  if (selection.all_of.empty() && !selection.any_of && job.launch.extra_args.empty()) return "";
  const std::string narrowing =
      wire::pack(selection.all_of) + wire::pack(selection.any_of) + wire::pack(job.launch.extra_args);
  return digest_of(narrowing).substr(0, 16);
}

std::string architecture_of(const RunRecord& run, AttemptId attempt) {
  const std::vector<Device>& devices = run.node_of(attempt).joined.offer.devices;
  const std::vector<int>& held = run.attempts.at(attempt).started.lease.devices;
  const auto device = std::ranges::find(devices, held.empty() ? -1 : held.front(), &Device::index);
  return device == devices.end() ? "" : device->arch;
}

}  // namespace coord::store
