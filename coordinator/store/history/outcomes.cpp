#include "coordinator/store/history/outcomes.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>

#include "common/base/text.hpp"
#include "common/wire/packing.hpp"

namespace coord::store {
namespace {

/// After so many passes in a row, what came before no longer makes a test flaky.
constexpr int long_clean = 32;
constexpr std::size_t most_nodes_of_a_streak = 8;

/// For each streak: its verdict, runs, first run, length in time and number of nodes, then each node's count.
struct PackedStreaks {
  std::vector<std::uint64_t> numbers;
  Strings nodes;
  COORD_FIELDS(numbers, nodes)
};

std::string pack_streaks(const Streaks& streaks) {
  if (streaks.empty()) return {};
  PackedStreaks packed;
  for (const Streak& streak : streaks) {
    packed.numbers.insert(packed.numbers.end(), {static_cast<std::uint64_t>(streak.verdict),
                                                 static_cast<std::uint64_t>(streak.runs), streak.first,
                                                 streak.last - streak.first, streak.nodes.size()});
    for (const auto& [node, count] : streak.nodes) {
      packed.nodes.push_back(node);
      packed.numbers.push_back(count);
    }
  }
  return wire::pack(packed);
}

Streaks unpack_streaks(const std::string& bytes) {
  const auto packed = wire::unpack<PackedStreaks>(bytes);
  std::size_t numbers_read = 0;
  std::size_t nodes_read = 0;
  const auto next = [&] { return packed.numbers.at(numbers_read++); };
  Streaks streaks;
  while (numbers_read < packed.numbers.size()) {
    Streak& streak = streaks.emplace_back();
    streak.verdict = std::array{Verdict::passed, Verdict::flaky, Verdict::failed}.at(next());
    streak.runs = static_cast<int>(next());
    streak.first = next();
    streak.last = streak.first + next();
    for (auto nodes = next(); nodes > 0; --nodes)
      streak.nodes[packed.nodes.at(nodes_read++)] = static_cast<int>(next());
  }
  return streaks;
}

void take_back_latest(Streaks& streaks, const std::set<std::string>& nodes) {
  Streak& latest = streaks.back();
  for (auto& [node, count] : latest.nodes) count -= nodes.contains(node) ? 1 : 0;
  std::erase_if(latest.nodes, [](const auto& node) { return node.second == 0; });
  if (--latest.runs == 0) streaks.pop_back();
}

/// Runs that overlap may end in another order than they began.
Streak& streak_for(Streaks& streaks, Verdict verdict, RunTime run) {
  const auto later = std::ranges::find_if(streaks, [&](const Streak& streak) { return streak.last > run; });
  if (later != streaks.end() && later->verdict == verdict) return *later;
  if (later != streaks.begin() && std::prev(later)->verdict == verdict) return *std::prev(later);
  return *streaks.insert(later, {.verdict = verdict, .first = run, .last = run});
}

void count_into(PastTally& tally, const Streak& streak) {
  tally.runs += streak.runs;
  if (streak.verdict == Verdict::failed) tally.failed += streak.runs;
  if (streak.verdict == Verdict::flaky) tally.flaky += streak.runs;
}

}  // namespace

RunTime run_time_of(Seconds unix_time) {
  return std::chrono::round<std::chrono::microseconds>(std::max(unix_time, Seconds{})).count();
}

std::string_view name_of(Verdict verdict) {
  return verdict == Verdict::passed ? "passed" : verdict == Verdict::flaky ? "flaky" : "failed";
}

Outcomes Outcomes::of(Streaks streaks) {
  if (streaks.size() > most_streaks) streaks.erase(streaks.begin(), streaks.end() - most_streaks);
  Outcomes outcomes;
  if (!streaks.empty() && streaks.back().verdict == Verdict::passed) {
    outcomes = {streaks.back().runs, streaks.back().first, streaks.back().last};
    streaks.pop_back();
  }
  outcomes.earlier = pack_streaks(streaks);
  return outcomes;
}

Streaks Outcomes::streaks() const {
  Streaks streaks;
  try {
    if (!earlier.empty()) streaks = unpack_streaks(earlier);
  } catch (const std::exception& error) {
    throw Error("history.db in the state folder is damaged: {}. Delete it", error.what());
  }
  if (passes > 0) streaks.push_back({.runs = passes, .first = first_pass, .last = last_pass});
  return streaks;
}

void Outcomes::merge_into(Streaks& others) const {
  std::ranges::move(streaks(), std::back_inserter(others));
  std::ranges::stable_sort(others, {}, &Streak::last);
}

void Outcomes::add(Verdict verdict, RunTime run, const std::set<std::string>& nodes) {
  if (verdict == Verdict::passed && (passes > 0 || earlier.empty()) && run > last_pass) {
    if (++passes == 1) first_pass = run;
    last_pass = run;
    return;
  }
  Streaks all = streaks();
  if (run > 0 && !all.empty() && all.back().last == run) take_back_latest(all, nodes);
  Streak& streak = streak_for(all, verdict, run);
  ++streak.runs;
  streak.first = std::min(streak.first, run);
  streak.last = std::max(streak.last, run);
  for (const std::string& node : nodes) {
    if (streak.nodes.contains(node) || streak.nodes.size() < most_nodes_of_a_streak) ++streak.nodes[node];
  }
  *this = of(std::move(all));
}

Flakiness flakiness_of(const Streaks& streaks) {
  constexpr int longest_chance_streak = 2;
  const auto is_long_clean = [](const Streak& streak) {
    return streak.verdict == Verdict::passed && streak.runs >= long_clean;
  };
  const auto begin = std::find_if(streaks.rbegin(), streaks.rend(), is_long_clean).base();
  const auto went_away = [&](const Streak& streak) {
    return streak.verdict == Verdict::failed && streak.runs <= longest_chance_streak &&
           &streak != &streaks.back();
  };
  // A single failure that goes away is what a fix looks like.
  const bool comes_back = std::count_if(begin, streaks.end(), went_away) > 1;
  Flakiness found;
  for (auto streak = begin; streak != streaks.end(); ++streak) {
    if (streak->verdict == Verdict::flaky || (comes_back && went_away(*streak))) {
      if (found.flakes == 0) found.since = streak->first;
      found.flakes += streak->runs;
    }
    if (found.flakes > 0) found.runs += streak->runs;
  }
  return found;
}

int passes_to_trust(const Streaks& streaks) {
  constexpr int most = 200;
  int passes = 0;
  int gaps = 0;
  for (std::size_t at = 1; at + 1 < streaks.size(); ++at) {
    if (streaks[at].verdict != Verdict::passed) continue;
    passes += streaks[at].runs;
    ++gaps;
  }
  // An unchanged test stays clean for three times its usual gap only once in twenty times.
  return std::clamp(gaps > 0 ? 3 * passes / gaps : 0, long_clean, most);
}

TestPast past_of(const std::map<std::string, Streaks>& by_architecture,
                 const std::set<std::string>& failing_on, const std::function<PastRun(RunTime)>& find_run) {
  const bool has_run_there = std::ranges::any_of(by_architecture, [&](const auto& entry) {
    return failing_on.contains(entry.first) && !entry.second.empty();
  });
  TestPast past;
  std::optional<RunTime> failing_since;
  std::optional<RunTime> flaky_since;
  std::optional<RunTime> last_passed;
  std::optional<RunTime> last_failed;
  for (const auto& [arch, streaks] : by_architecture) {
    for (const Streak& streak : streaks) {
      count_into(past.tally, streak);
      count_into(past.architectures[arch], streak);
      for (const auto& [node, count] : streak.nodes) past.nodes[node] += count;
    }
    if (streaks.empty() || (has_run_there && !failing_on.contains(arch))) continue;
    for (const Streak& streak : streaks) {
      if (streak.verdict != Verdict::failed) last_passed = std::max(last_passed.value_or(0), streak.last);
      if (streak.verdict != Verdict::passed) last_failed = std::max(last_failed.value_or(0), streak.last);
    }
    if (const Streak& latest = streaks.back(); latest.verdict == Verdict::failed) {
      failing_since = std::min(failing_since.value_or(latest.first), latest.first);
      past.failing_runs = std::max(past.failing_runs, latest.runs);
    }
    if (const Flakiness flakiness = flakiness_of(streaks); flakiness.flakes > 0)
      flaky_since = std::min(flaky_since.value_or(flakiness.since), flakiness.since);
  }
  if (failing_since) past.failing_since = find_run(*failing_since);
  if (flaky_since) past.flaky_since = find_run(*flaky_since);
  if (last_passed) past.last_passed = find_run(*last_passed);
  if (last_failed) past.last_failed = find_run(*last_failed);
  return past;
}

}  // namespace coord::store
