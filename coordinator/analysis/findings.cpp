#include "coordinator/analysis/findings.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "coordinator/analysis/process_outcomes.hpp"
#include "coordinator/analysis/signature.hpp"

namespace coord::analysis {
namespace {

class CauseList {
 public:
  void add(Failure failure) {
    Signature signature = signature_of(failure.shown->result, failure.file());
    const auto [place, is_new] = places_.try_emplace(signature.key(), causes_.size());
    if (is_new) causes_.push_back({.key = place->first, .origin = std::move(signature.origin)});
    causes_[place->second].cases.push_back(std::move(failure));
  }

  std::vector<Cause> in_order() && {
    for (Cause& cause : causes_) std::ranges::stable_sort(cause.cases, {}, &Failure::standing);
    std::ranges::stable_sort(causes_, {}, [](const Cause& cause) {
      return std::pair(cause.cases.front().standing, -std::ssize(cause.cases));
    });
    return std::move(causes_);
  }

 private:
  std::vector<Cause> causes_;
  std::unordered_map<std::string, std::size_t> places_;
};

std::string describe_counterpart(const BaselineCase* entry, const Result& now) {
  if (entry == nullptr) return "absent";
  if (entry->outcome == BaselineOutcome::failed && !entry->type.empty() && entry->type != now.type)
    return "failed in another way, with " + entry->type;
  constexpr std::array words{"passed", "passed on a retry", "failed", "skipped", "not run"};
  return words.at(static_cast<std::size_t>(entry->outcome));
}

/// A flaky test that happened to fail last time is still that. One that keeps failing is not.
bool is_known_flaky(const TestPast* past) {
  return past != nullptr && past->flaky_since && past->failing_runs <= 1;
}

Standing standing_by_baseline(const BaselineCase* entry, const TestPast* past) {
  if (entry != nullptr && entry->outcome == BaselineOutcome::failed) return Standing::already_failing;
  const bool flaked = entry != nullptr && entry->outcome == BaselineOutcome::flaky;
  return flaked || is_known_flaky(past) ? Standing::known_flaky : Standing::is_new;
}

Standing standing_by_history(const TestPast* past) {
  if (is_known_flaky(past)) return Standing::known_flaky;
  return past != nullptr && past->failing_since ? Standing::already_failing : Standing::is_new;
}

bool history_knows_a_failure(const RunRecord& run) {
  return std::ranges::any_of(run.jobs, [](const JobRecord& job) {
    return std::ranges::any_of(job.pasts, [](const auto& past) { return past.second.tally.runs > 0; });
  });
}

class Analysis {
 public:
  explicit Analysis(const RunRecord& run) : run_(run) {}

  Findings findings() && {
    choose_comparison();
    if (run_.counts.red() + run_.counts.flaky + run_.counts.quarantined > 0)
      findings_.suspects = suspects_among(process_outcomes(run_));
    for (JobId job = 0; job < run_.jobs.size(); ++job) {
      for (TestIndex test = 0; test < run_.jobs[job].cases.size(); ++test) add(job, test);
    }
    findings_.failed = std::move(failed_).in_order();
    findings_.not_run = std::move(not_run_).in_order();
    return std::move(findings_);
  }

 private:
  void choose_comparison() {
    if (history_knows_a_failure(run_)) findings_.compared_with = "the history";
    if (!run_.baseline) return;
    BaselineMatch match = match_baseline(run_, *run_.baseline);
    if (match.is_related) {
      findings_.compared_with = "the baseline " + run_.baseline->name;
      findings_.skipped = std::move(match.skipped);
      findings_.gone = std::move(match.gone);
      baseline_ = std::move(match);
    } else if (run_.counts.cases > run_.counts.not_run) {
      findings_.baseline_error = foreign_baseline_error(*run_.baseline);
    }
  }

  void add(JobId job, TestIndex test) {
    const CaseRecord& record = run_.jobs[job].cases[test];
    if (!record.red() && !record.flaky()) return;
    Failure failure{{&run_.plan.jobs[job], &record}};
    failure.shown =
        record.red()
            ? &record.tries.back()
            : &*std::ranges::find_if(record.tries, [](const Try& one) { return is_red(one.result.outcome); });
    failure.headline = headline_of(failure.shown->result);
    if (never_ran(record.result())) return not_run_.add(std::move(failure));

    const auto& pasts = run_.jobs[job].pasts;
    if (pasts.contains(test)) failure.past = &pasts.at(test);
    failure.suspect = suspect_of(record);
    const BaselineCase* entry = baseline_ && baseline_->counterparts.contains(&record)
                                    ? baseline_->counterparts.at(&record)
                                    : nullptr;
    if (baseline_) failure.in_baseline = describe_counterpart(entry, failure.shown->result);
    if (record.flaky()) return findings_.flaky.push_back(std::move(failure));
    if (record.quarantined()) return findings_.quarantined.push_back(std::move(failure));

    if (!findings_.compared_with.empty())
      failure.standing =
          baseline_ ? standing_by_baseline(entry, failure.past) : standing_by_history(failure.past);
    failed_.add(std::move(failure));
  }

  std::optional<std::size_t> suspect_of(const CaseRecord& record) const {
    for (std::size_t number = 0; number < findings_.suspects.size(); ++number) {
      const auto fits = [&](const Try& one) {
        if (!is_failure(one.result)) return true;
        return one.attempt &&
               findings_.suspects[number].covers(run_.node_of(*one.attempt).name(),
                                                 run_.attempts.at(*one.attempt).started.lease.devices);
      };
      if (std::ranges::all_of(record.tries, fits)) return number;
    }
    return std::nullopt;
  }

  const RunRecord& run_;
  std::optional<BaselineMatch> baseline_;
  CauseList failed_;
  CauseList not_run_;
  Findings findings_;
};

}  // namespace

std::string_view name_of(Standing standing) {
  constexpr std::array<std::string_view, standings.size()> names{"new", "already failing", "known flaky"};
  return names.at(static_cast<std::size_t>(standing));
}

std::size_t Findings::count(Standing standing) const {
  std::size_t sum = 0;
  for (const Cause& cause : failed) sum += std::ranges::count(cause.cases, standing, &Failure::standing);
  return sum;
}

std::string Findings::extent_of(const std::vector<Failure>& cases) const {
  std::set<std::string> files;
  std::map<std::size_t, std::size_t> by_suspect;
  for (const Failure& failure : cases) {
    files.insert(failure.file());
    if (failure.suspect) ++by_suspect[*failure.suspect];
  }
  std::string text = counted(cases.size(), "test");
  if (files.size() > 1) text += " in " + counted(files.size(), "file");
  for (const auto& [suspect, tests] : by_suspect) {
    if (tests * 2 <= cases.size()) continue;
    text += cases.size() == 1 ? "" : tests == cases.size() ? ", all" : fmt::format(", {}", tests);
    text += " on " + suspects.at(suspect).name();
  }
  return text;
}

std::unordered_map<const CaseRecord*, const Failure*> Findings::by_case() const {
  std::unordered_map<const CaseRecord*, const Failure*> failures;
  const auto add = [&](const std::vector<Failure>& cases) {
    for (const Failure& failure : cases) failures[failure.record] = &failure;
  };
  for (const Cause& cause : failed) add(cause.cases);
  add(flaky);
  add(quarantined);
  return failures;
}

Findings findings_of(const RunRecord& run) { return Analysis(run).findings(); }

}  // namespace coord::analysis
