#include "coordinator/schedule/doubts.hpp"

#include "coordinator/record/own_skips.hpp"

namespace coord::schedule {

Doubt doubt_about(const RunRecord& run, const Attempt& attempt, const std::string& id, const Result& result,
                  const std::vector<Result>& earlier) {
  if (!attempt.had_neighbours) return Doubt::none;
  if (is_red(result.outcome) || !earlier.empty()) return Doubt::failure;
  if (!is_own_skip(result)) return Doubt::none;
  if (attempt.use_alone == nullptr) return Doubt::skip;
  const Offer& offer = run.nodes.at(attempt.place.node).joined.offer;
  const auto [test, reason] = skip_digests(id, result, offer.devices[attempt.place.lease.devices.front()]);
  const auto& skips = attempt.use_alone->skips;
  const auto known = skips.find(test);
  return known != skips.end() && known->second == reason ? Doubt::none : Doubt::skip;
}

bool speaks_of_memory(const Result& result) {
  const std::string words = to_lower(result.type + " " + result.message);
  return contains(words, "memory") || contains(words, "alloc") || contains(words, "resource_exhausted");
}

}  // namespace coord::schedule
