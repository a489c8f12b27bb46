#include "coordinator/bisect/search.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include <fmt/core.h>

namespace coord::bisect {
namespace {

/// A failure that needs more tests than this comes of something that piles up, such as memory.
constexpr std::size_t most_singled_out = 4;
constexpr std::size_t most_places_alone = 64;
constexpr std::size_t most_places_after_others = 4;
/// These counts keep a test that fails at random from being blamed on anything, at any rate of failure.
constexpr std::size_t first_tries_alone = 3;
constexpr std::size_t confirming_tries = 4;
constexpr std::size_t tries_for_chance = 10;

Tests joined(Tests first, const Tests& second) {
  first.insert(first.end(), second.begin(), second.end());
  std::ranges::sort(first);
  return first;
}

Tests slice(const Tests& tests, std::size_t from, std::size_t to) {
  return {tests.begin() + static_cast<std::ptrdiff_t>(from), tests.begin() + static_cast<std::ptrdiff_t>(to)};
}

Strings first_of(Strings places, std::size_t most) {
  places.resize(std::min(places.size(), most));
  return places;
}

/// How the test ended in all trials after the same tests.
struct Pattern {
  Score score;
  std::map<std::string, Score> by_place;

  bool never() const { return score.failures == 0; }
  bool always() const { return score.failures == score.tries; }
  Strings failing_places() const {
    Strings places;
    for (const auto& [place, there] : by_place) {
      if (there.failures > 0) places.push_back(place);
    }
    return places;
  }
  bool varies_within_a_place() const {
    return std::ranges::any_of(by_place, [](const auto& entry) {
      return entry.second.failures > 0 && entry.second.failures < entry.second.tries;
    });
  }
};

/// `needed_` and `suspects_` together make the test fail, as far as is known, and `needed_` alone does not.
class Search {
 public:
  Search(std::size_t earlier_tests, TrialRunner& runner) : runner_(runner), suspects_(earlier_tests) {
    std::iota(suspects_.begin(), suspects_.end(), 0);
  }

  Finding find() {
    run({"alone", spread({}, first_of(places(), most_places_alone), first_tries_alone)});
    if (pattern_of({}).score.tries == 0) return finding(Cause::not_run, {});
    if (!pattern_of({}).never()) return judge_alone();
    while (!needed_.empty() || !suspects_.empty()) {
      if (suspects_.size() > 1 && narrow_to_one_part()) continue;
      const Tests all = joined(needed_, suspects_);
      const bool is_last = suspects_.size() <= 1 || needed_.size() + 1 == most_singled_out;
      confirm(all, is_last);
      if (!pattern_of({}).never() || pattern_of(all).never()) break;
      if (!pattern_of(all).always()) {
        repeat_by_place(all);
        if (pattern_of(all).varies_within_a_place() || !only_on_.empty()) return by_chance();
        by_place_ = pattern_of(all).by_place;
        only_on_ = pattern_of(all).failing_places();
        if (suspects_.size() > 1) continue;  // Its parts may have been tried where nothing fails.
      }
      if (is_last)
        return finding(suspects_.size() > 1 ? Cause::many_earlier_tests : Cause::earlier_tests, all);
      single_out_last_needed();
    }
    if (pattern_of({}).never()) run({"alone again", spread({}, places(), tries_for_chance)});
    return by_chance();
  }

 private:
  Finding judge_alone() {
    repeat_by_place({});
    const Pattern alone = pattern_of({});
    if (alone.varies_within_a_place()) return by_chance();
    if (!alone.always()) only_on_ = alone.failing_places();
    by_place_ = alone.by_place;
    return finding(Cause::itself, {});
  }

  Finding by_chance() {
    const Trial* shortest = nullptr;
    for (const Trial& trial : trials_) {
      if (trial.seen == Seen::failed &&
          (shortest == nullptr || trial.earlier.size() < shortest->earlier.size()))
        shortest = &trial;
    }
    if (shortest == nullptr) {
      const Tests all = joined(needed_, suspects_);
      const auto ran_all = [&](const Trial& trial) { return trial.earlier == all && trial.is_whole; };
      return finding(std::ranges::any_of(trials_, ran_all) ? Cause::not_seen : Cause::not_reached, all);
    }
    only_on_.clear();
    by_place_ = pattern_of(shortest->earlier).by_place;
    return finding(Cause::chance, shortest->earlier);
  }

  /// Each suspect runs once in such a round, so all rounds together take about as long as the file does.
  bool narrow_to_one_part() {
    const std::size_t count = suspects_.size();
    const std::size_t parts = std::clamp<std::size_t>(slots().size(), 2, count);
    Round round{fmt::format("{} suspects in {} parts", count, parts), {}, true};
    const auto part = [&](std::size_t at) {
      return slice(suspects_, at * count / parts, (at + 1) * count / parts);
    };
    for (std::size_t at = 0; at < parts; ++at) round.trials.push_back({joined(needed_, part(at)), only_on_});
    const auto failed = run(std::move(round));
    if (failed) suspects_ = part(*failed);
    return failed.has_value();
  }

  void confirm(const Tests& all, bool is_last) {
    const Strings where = first_of(places(), most_places_after_others);
    Round round{"after " + counted(all.size(), "test"), spread(all, where, is_last ? confirming_tries : 2)};
    if (is_last) {
      round.purpose += ", and alone again";
      std::ranges::move(spread({}, where, confirming_tries), std::back_inserter(round.trials));
    }
    run(std::move(round));
  }

  /// No part is enough by itself. The shortest beginning of the suspects that is enough ends with a test that
  /// is needed, and all after that one are not.
  void single_out_last_needed() {
    std::size_t too_few = 0;
    std::size_t enough = suspects_.size();
    while (enough - too_few > 1) {
      const std::size_t span = enough - too_few;
      const std::size_t cuts = std::clamp<std::size_t>(slots().size(), 1, span - 1);
      const auto length = [&, base = too_few](std::size_t cut) {
        return base + (cut + 1) * span / (cuts + 1);
      };
      Round round{fmt::format("it takes several tests; the last of them is among {}", span)};
      for (std::size_t cut = 0; cut < cuts; ++cut)
        round.trials.push_back({joined(needed_, slice(suspects_, 0, length(cut))), only_on_});
      const std::size_t passing = run(std::move(round)).value_or(cuts);
      if (passing < cuts) enough = length(passing);
      if (passing > 0) too_few = length(passing - 1);
    }
    needed_ = joined(needed_, {suspects_[enough - 1]});
    suspects_.resize(enough - 1);
    if (!suspects_.empty() && run({"after " + counted(needed_.size(), "test"), {{needed_, only_on_}}}))
      suspects_.clear();
  }

  /// Tries again where it failed and where it passed, to tell a place from chance.
  void repeat_by_place(const Tests& earlier) {
    Strings failing;
    Strings passing;
    for (const auto& [place, score] : pattern_of(earlier).by_place)
      (score.failures > 0 ? failing : passing).push_back(place);
    Strings where = first_of(failing, most_places_after_others);
    std::ranges::move(first_of(passing, 2), std::back_inserter(where));
    run({"the same again, to see whether the place matters",
         spread(earlier, where, std::max(tries_for_chance, confirming_tries * where.size()))});
  }

  /// At least one trial in each place.
  static std::vector<Trial> spread(const Tests& earlier, const Strings& where, std::size_t least) {
    std::vector<Trial> trials(std::max(least, where.size()), {earlier});
    for (std::size_t at = 0; at < trials.size() && !where.empty(); ++at)
      trials[at].places = {where[at % where.size()]};
    return trials;
  }

  /// Returns the first of its trials in which the test failed.
  std::optional<std::size_t> run(Round round) {
    round.purpose = fmt::format("Round {}: {}", ++rounds_, round.purpose);
    runner_.run(round);
    std::optional<std::size_t> failed;
    for (std::size_t at = 0; at < round.trials.size(); ++at) {
      if (!failed && round.trials[at].seen == Seen::failed) failed = at;
      if (round.trials[at].seen != Seen::nothing) trials_.push_back(std::move(round.trials[at]));
    }
    return failed;
  }

  bool is_allowed(const std::string& place) const {
    return only_on_.empty() || std::ranges::count(only_on_, place) > 0;
  }

  Strings slots() const {
    Strings slots = runner_.slots();
    std::erase_if(slots, [&](const std::string& place) { return !is_allowed(place); });
    return slots;
  }

  Strings places() const {
    Strings places;
    for (const std::string& place : slots()) {
      if (std::ranges::count(places, place) == 0) places.push_back(place);
    }
    return places;
  }

  Pattern pattern_of(const Tests& earlier) const {
    Pattern pattern;
    for (const Trial& trial : trials_) {
      if (trial.earlier != earlier || !is_allowed(trial.place)) continue;
      for (Score* score : {&pattern.score, &pattern.by_place[trial.place]}) {
        ++score->tries;
        score->failures += trial.seen == Seen::failed ? 1 : 0;
      }
    }
    return pattern;
  }

  Finding finding(Cause cause, const Tests& earlier) const {
    return {cause, earlier, only_on_, pattern_of({}).score, pattern_of(earlier).score, by_place_, rounds_};
  }

  TrialRunner& runner_;
  Tests needed_;
  Tests suspects_;
  Strings only_on_;
  std::map<std::string, Score> by_place_;
  std::vector<Trial> trials_;
  int rounds_ = 0;
};

}  // namespace

Finding search(std::size_t earlier_tests, TrialRunner& runner) {
  return Search(earlier_tests, runner).find();
}

}  // namespace coord::bisect
