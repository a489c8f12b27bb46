#include "coordinator/suite/selection/shards.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/base/digest.hpp"

namespace coord::suite {
namespace {

/// What goes to one shard as a whole.
struct Share {
  std::string name;
  std::optional<Seconds> time;
  std::vector<CandidateJob*> candidates;
};

/// Longest first. A job without a history counts as the median of those with one.
std::vector<Share> shares_of(CandidateJobs& candidates, const JobSeconds& seconds_of) {
  std::map<std::string, Share> by_name;
  std::vector<Seconds> known;
  for (CandidateJob& candidate : candidates) {
    if (!candidate.selected()) continue;
    Job stated = candidate.job;
    stated.variant = candidate.stated_variant;
    const std::string name = fmt::format("{} {}", json_quote(stated.label()), stated.part);
    Share& share = by_name[name];
    if (share.candidates.empty()) {
      share = {name, seconds_of ? seconds_of(stated) : std::nullopt};
      if (share.time) known.push_back(*share.time);
    }
    share.candidates.push_back(&candidate);
  }
  std::ranges::sort(known);
  const Seconds usual = known.empty() ? Seconds{} : known[known.size() / 2];
  // Starting a job is never free, and jobs of no time at all would pile up on one shard.
  constexpr Seconds startup{1};
  std::vector<Share> shares;
  for (auto& [name, share] : by_name) {
    share.time = share.time.value_or(usual) + startup;
    shares.push_back(std::move(share));
  }
  std::ranges::stable_sort(shares, std::greater<>(), [](const Share& share) { return *share.time; });
  return shares;
}

}  // namespace

std::string cut_shard(const Shard& shard, const JobSeconds& seconds_of, CandidateJobs& candidates) {
  const std::vector<Share> shares = shares_of(candidates, seconds_of);
  std::set<std::pair<Seconds, int>> loads;
  for (int index = 1; index <= shard.count && loads.size() < shares.size(); ++index) loads.emplace(0, index);

  Digest digest;
  digest.add(fmt::format("{}\n", shard.count));
  for (const Share& share : shares) {
    const auto [load, index] = loads.extract(loads.begin()).value();
    loads.emplace(load + *share.time, index);
    digest.add(fmt::format("{} {}\n", share.name, index));
    for (CandidateJob* candidate : share.candidates) {
      if (index != shard.index)
        candidate->leave_out(fmt::format("it belongs to shard {}/{}", index, shard.count));
    }
  }
  return digest.hex().substr(0, 16);
}

}  // namespace coord::suite
