#include "coordinator/store/history/quarantine_advice.hpp"

#include <algorithm>
#include <functional>

namespace coord::store {
namespace {

constexpr int least_flakes = 2;
/// A test that has failed in so many runs in a row is broken, and wants a fix.
constexpr int runs_until_broken = 3;

std::string entry_for(const QuarantineAdvice::Addition& test) {
  std::string entry = "[[quarantine]]\n";
  if (!test.variant.empty()) {
    entry +=
        fmt::format("files = [{}]\n", json_quote(test.id.substr(0, test.id.find("::")) + "@" + test.variant));
  }
  return entry +
         fmt::format("tests = [{}]\nreason = {}\n", json_quote(test.id),
                     json_quote(fmt::format("flaky in {} of {} since {}", test.flakiness.flakes,
                                            counted(test.flakiness.runs, "run"), describe_run(test.since))));
}

}  // namespace

void QuarantineAdviser::consider(const JobKey& key, const TestHistory& test) {
  if (!test.quarantine.empty() && !test.outcomes.empty()) {
    const int passes = test.outcomes.passes;
    Entry& entry = entries_.try_emplace(test.quarantine, Entry{passes}).first->second;
    entry.passes = std::min(entry.passes, passes);
    entry.is_clean = entry.is_clean && passes >= passes_to_trust(test.outcomes.streaks());
  }
  if (!test.quarantine.empty() || test.flakes() == 0) return;
  const Streaks streaks = test.outcomes.streaks();
  const Flakiness flakiness = flakiness_of(streaks);
  if (flakiness.flakes < least_flakes) return;
  if (streaks.back().verdict == Verdict::failed && streaks.back().runs >= runs_until_broken) return;
  Flakiness& worst = flaky_[{test.id, key.variant}];
  if (flakiness.flakes > worst.flakes) worst = flakiness;
}

QuarantineAdvice QuarantineAdviser::advice(const History& history, std::size_t most_to_add) const {
  QuarantineAdvice advice;
  for (const auto& [test, flakiness] : flaky_) advice.add.push_back({test.first, test.second, flakiness});
  std::ranges::stable_sort(advice.add, std::greater{},
                           [](const auto& test) { return test.flakiness.flakes; });
  advice.more_to_add = advice.add.size() - std::min(advice.add.size(), most_to_add);
  advice.add.resize(advice.add.size() - advice.more_to_add);
  for (QuarantineAdvice::Addition& test : advice.add) test.since = history.find_run(test.flakiness.since);
  for (const auto& [name, entry] : entries_) {
    if (entry.is_clean) advice.remove.push_back({name, entry.passes});
  }
  return advice;
}

std::string advice_as_text(const QuarantineAdvice& advice) {
  std::string text;
  if (!advice.add.empty()) text = "\nTo quarantine the tests that keep flaking, add to coord.toml:\n";
  for (const QuarantineAdvice::Addition& test : advice.add) text += "\n" + entry_for(test);
  if (advice.more_to_add > 0) text += fmt::format("\n# A higher --top shows {} more.\n", advice.more_to_add);
  if (!advice.remove.empty()) text += "\nQuarantine entries that have been clean long enough to remove\n";
  for (const QuarantineAdvice::Removal& removal : advice.remove) {
    text += fmt::format("  {}  (passed in its last {} runs)\n", replace_all(removal.entry, "\n", "\\n"),
                        removal.passes);
  }
  return printable(text);
}

Json advice_as_json(const QuarantineAdvice& advice) {
  const auto addition = [](const QuarantineAdvice::Addition& test) {
    return Json{{"id", test.id},
                {"variant", test.variant},
                {"flakes", test.flakiness.flakes},
                {"runs", test.flakiness.runs},
                {"since", past_run_json(test.since)},
                {"toml", entry_for(test)}};
  };
  const auto removal = [](const QuarantineAdvice::Removal& clean) {
    return Json{{"entry", clean.entry}, {"passes", clean.passes}};
  };
  return {{"add", json_array(advice.add, addition)}, {"remove", json_array(advice.remove, removal)}};
}

Json past_run_json(const std::optional<PastRun>& run) {
  if (!run) return nullptr;
  return {{"time", run->unix_time ? Json(format_utc(*run->unix_time) + "Z") : Json()},
          {"run", run->id},
          {"commit", run->commit}};
}

}  // namespace coord::store
