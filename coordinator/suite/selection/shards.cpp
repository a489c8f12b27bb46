#include "coordinator/suite/selection/shards.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "common/base/digest.hpp"
#include "coordinator/suite/selection/file_cutter.hpp"

namespace coord::suite {
namespace {

/// Starting a job is never free, and jobs of no time at all would pile up on one shard.
constexpr Seconds least_startup{1};
/// A file is cut only to keep a shard from being this much longer than the mean.
constexpr double tolerance = 1.04;

/// What is given to shards as one: a job, on each of its architectures.
struct Share {
  Estimate estimate;
  std::vector<CandidateJob*> candidates;
  std::vector<CandidateJob*> parts;  ///< A rule's parts of its file that have no time of their own.
  std::optional<FileCutter> cutter;  ///< If it may be cut.
  std::set<int> shards;

  const Job& job() const { return candidates.front()->job; }
  Seconds left() const { return estimate.startup + (cutter ? cutter->left() : estimate.work); }
};

using Shares = std::map<std::string, Share>;

std::string name_of(const Job& job, int part) { return fmt::format("{} {}", json_quote(job.label()), part); }

/// A job without a history counts as the median of those with one.
Shares shares_of(CandidateJobs& candidates, const EstimateOf& estimate_of) {
  Shares shares;
  std::vector<Seconds> known;
  for (CandidateJob& candidate : candidates) {
    if (!candidate.selected()) continue;
    Job stated = candidate.job;
    stated.variant = candidate.stated_variant;
    // History is taken to be of runs with the same expressions. Ids pick few tests, of which it says little.
    std::erase_if(stated.launch.selection.all_of,
                  [](const TestFilter& filter) { return filter.ids.empty(); });
    const std::string name = name_of(stated, stated.part);
    if (!shares.contains(name)) {
      Estimate estimate = estimate_of ? estimate_of(stated) : Estimate{};
      // Beside its file's main job, it needs no process if it turns out to have no test.
      if (const auto main = shares.find(name_of(stated, 0));
          !estimate.known && main != shares.end() && main->second.estimate.known) {
        main->second.parts.push_back(&candidate);
        continue;
      }
      if (estimate.known) known.push_back(estimate.work);
      shares[name].estimate = std::move(estimate);
    }
    shares[name].candidates.push_back(&candidate);
  }
  std::ranges::sort(known);
  for (auto& [name, share] : shares) {
    if (!share.estimate.known) share.estimate.work = known.empty() ? Seconds{} : known[known.size() / 2];
    share.estimate.startup = std::max(share.estimate.startup, least_startup);
  }
  return shares;
}

bool may_be_cut(const Share& share, const fs::path& root) {
  const Job& job = share.job();
  if (!share.estimate.known || share.estimate.order_matters || job.split == Split::no ||
      share.estimate.work < std::max(job.split_over, least_startup) || !job.launch.wrapper.empty() ||
      job.needs.nodes > 1)
    return false;
  if (job.launch.runner != Runner::script) return job.launch.runner == Runner::pytest;
  // A script without a test framework would run whole in each shard.
  std::error_code ignored;
  const std::string source =
      fs::is_regular_file(root / job.file(), ignored) ? read_file(root / job.file()) : "";
  return contains(source, "def test") || contains(source, "TestCase");
}

/// How long a shard should be. Gives a cutter to each share that may be cut.
Seconds prepare_cuts(Shares& shares, int count, const fs::path& root) {
  Seconds total{};
  for (const auto& [name, share] : shares) total += share.left();
  const Seconds mean = total / count;
  Seconds longest_whole{};
  for (auto& [name, share] : shares) {
    const Estimate& estimate = share.estimate;
    if (count > 1 && may_be_cut(share, root)) {
      // Shorter tests leave a shard about 3% off its time if they are placed by chance.
      share.cutter.emplace(estimate, share.job().split == Split::by_class, mean / 1000);
      total += std::min(std::floor(estimate.work / mean), count - 1.0) * estimate.startup;
    }
    longest_whole = std::max(
        longest_whole, estimate.startup + (share.cutter ? share.cutter->longest_test() : estimate.work));
  }
  return std::max(total / count, longest_whole);
}

/// Longest first, each to the shard that has the least. What does not fit there waits for its turn again.
void deal_shares(Shares& shares, int count, Seconds length) {
  std::multimap<Seconds, Share*, std::greater<>> waiting;
  for (auto& [name, share] : shares) waiting.emplace(share.left(), &share);
  std::set<std::pair<Seconds, int>> loads{{Seconds(0), 1}};
  while (!waiting.empty()) {
    Share& share = *waiting.extract(waiting.begin()).mapped();
    const auto [load, index] = loads.extract(loads.begin()).value();
    if (load == Seconds(0) && index < count) loads.emplace(0, index + 1);
    share.shards.insert(index);
    const Seconds startup = share.estimate.startup;
    Seconds time = share.estimate.work;
    if (share.cutter) {
      const Seconds least = std::max(2 * startup, share.job().split_over / 2);
      const Seconds room = std::max(length - load - startup, least);
      const bool is_cut = load + share.left() > tolerance * length && share.cutter->left() >= room + least;
      time = share.cutter->deal(index, is_cut ? room : never);
      if (!share.cutter->is_dealt()) waiting.emplace(share.left(), &share);
    }
    loads.emplace(load + startup + time, index);
  }
}

void leave_to_others(const std::vector<CandidateJob*>& candidates, const std::set<int>& shards,
                     const Shard& own) {
  if (shards.contains(own.index)) return;
  for (CandidateJob* candidate : candidates) {
    candidate->leave_out(fmt::format("it belongs to {} {}/{}", shards.size() > 1 ? "the shards" : "shard",
                                     fmt::join(shards, ", "), own.count));
  }
}

}  // namespace

std::string cut_shard(const Shard& shard, const EstimateOf& estimate_of, const fs::path& root,
                      CandidateJobs& candidates) {
  Shares shares = shares_of(candidates, estimate_of);
  deal_shares(shares, shard.count, prepare_cuts(shares, shard.count, root));

  Digest digest;
  digest.add(fmt::format("{}\n", shard.count));
  for (const auto& [name, share] : shares) {
    digest.add(fmt::format("{} {}\n", name, fmt::join(share.shards, " ")));
    std::set<int> parts;
    for (const CandidateJob* part : share.parts) parts.insert(part->job.part);
    digest.add(fmt::format("{}\n", fmt::join(parts, " ")));
    leave_to_others(share.candidates, share.shards, shard);
    leave_to_others(share.parts, {*share.shards.begin()}, shard);
    if (share.shards.size() == 1 || !share.cutter) continue;
    for (auto& [index, piece] : share.cutter->pieces()) {
      digest.add(fmt::format("{} {} {}\n", piece.to, piece.by_class, fmt::join(piece.own, "\n")));
      if (index != shard.index) continue;
      piece.job = digest_of(name).substr(0, 16);
      for (CandidateJob* candidate : share.candidates) candidate->job.launch.selection.piece = piece;
    }
  }
  return digest.hex().substr(0, 16);
}

}  // namespace coord::suite
