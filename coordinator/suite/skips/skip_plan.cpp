#include "coordinator/suite/skips/skip_plan.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>

#include "coordinator/suite/skips/skips.hpp"

namespace coord::suite {
namespace {

/// Plans the skips of one rule.
class SkipPlanner {
 public:
  SkipPlanner(const SkipRule& rule, SkipUse use, Catalog& catalog, CandidateJobs& candidates,
              std::vector<Skip>& skips)
      : rule_(rule), catalog_(catalog), skips_(skips), common_{.origin = rule.origin, .when = rule.when} {
    common_.reason = rule.reason;
    if (rule.reason.empty()) common_.reason = (quarantines() ? "listed in " : "skipped by ") + rule.origin;
    common_.inverted = use == SkipUse::invert;
    for (CandidateJob& candidate : candidates) {
      const auto matches = [&](const FilePattern& pattern) { return candidate.matches(pattern); };
      if (candidate.selected() && (!rule.files || std::ranges::any_of(*rule.files, matches)))
        scope_.push_back(&candidate.job);
    }
  }

  void plan(bool has_all_files) {
    common_.may_match_elsewhere = quarantines() && !has_all_files;
    if (rule_.files) catalog_.warn_of_unmatched(*rule_.files, name_of(rule_.kind));
    if (rule_.tests) {
      for (const SkippedTest& test : *rule_.tests) plan_test(test);
      warn();
      return;
    }
    Skip skip = common_;
    if (quarantines() || !rule_.expressions.k.empty() || !rule_.expressions.m.empty())
      skip.filter = rule_.expressions;
    if (quarantines()) {
      Strings words;
      for (const FilePattern& pattern : rule_.files.value_or(FilePatterns{})) words.push_back(pattern.text());
      words.push_back(describe_filter(rule_.expressions));
      skip.quarantine = std::string(trim(join(words, " ")));
    }
    attach(std::move(skip), scope_);
  }

 private:
  bool quarantines() const { return rule_.kind == SkipKind::quarantine; }

  void plan_test(const SkippedTest& test) {
    Skip skip = common_;
    skip.origin = test.origin;
    skip.filter = rule_.expressions;
    if (quarantines()) skip.quarantine = test.text;
    if (!test.note.empty()) skip.reason += fmt::format(" ({})", test.note);
    if (!restrict_to_platforms(test.platforms, skip.when)) return;
    if (test.form == SkippedTest::Form::key) {
      skip.filter->names = {test.text};
      return attach(std::move(skip), scope_);
    }
    const TestPattern pattern(test.text, catalog_.names);
    if (pattern.only_file()) skip.may_match_elsewhere = false;
    if (test.form == SkippedTest::Form::id && pattern.only_file()) {
      skip.filter->ids = {pattern.text()};
    } else {
      skip.filter->patterns = pattern.patterns();
    }
    if (catalog_.complete && !has_file(pattern)) without_file_[test.origin].push_back(test.text);
    attach(std::move(skip), jobs_for(pattern));
  }

  /// False if none of the platforms is anywhere.
  bool restrict_to_platforms(const Strings& platforms, Condition& when) {
    Condition anywhere;
    for (const std::string& name : platforms) {
      const auto place = rule_.platforms.find(name);
      if (place == rule_.platforms.end()) {
        unknown_platforms_.insert(name);
      } else if (place->second) {
        anywhere.any_of.push_back(*place->second);
      }
    }
    if (anywhere.any_of.empty()) return platforms.empty();
    when.all_of.push_back(std::move(anywhere));
    return true;
  }

  bool has_file(const TestPattern& pattern) const {
    if (const auto file = pattern.only_file()) return std::ranges::binary_search(catalog_.names, *file);
    return std::ranges::any_of(catalog_.names,
                               [&](const std::string& name) { return pattern.concerns(name); });
  }

  std::vector<Job*> jobs_for(const TestPattern& pattern) const {
    if (const auto file = pattern.only_file()) {
      const auto same_file = std::ranges::equal_range(scope_, *file, {}, &Job::file);
      return {same_file.begin(), same_file.end()};
    }
    std::vector<Job*> jobs = scope_;
    std::erase_if(jobs, [&](const Job* job) { return !pattern.concerns(job->file()); });
    return jobs;
  }

  /// A CTest test is one job, so a filter holds for all of it or none.
  void attach(Skip skip, std::span<Job* const> jobs) {
    if (!skip.filter || !catalog_.ctest) return add(std::move(skip), jobs);
    std::vector<Job*> matched;
    std::vector<Job*> others;
    for (Job* job : jobs) {
      if (!job->launch.ctest) {
        others.push_back(job);
      } else if (catalog_.ctest->tests.at(job->file()).matches(job->file(), *skip.filter)) {
        matched.push_back(job);
      }
    }
    add(skip, others);
    skip.filter = quarantines() ? std::optional(TestFilter{}) : std::nullopt;
    add(std::move(skip), matched);
  }

  void add(Skip skip, std::span<Job* const> jobs) {
    bool used = false;
    for (Job* job : jobs) {
      if (skip.filter && !quarantines() && job->launch.runner == Runner::command) continue;
      job->skips.push_back(static_cast<std::uint32_t>(skips_.size()));
      used = true;
    }
    if (used) skips_.push_back(std::move(skip));
  }

  void warn() {
    for (const auto& [origin, texts] : without_file_) {
      catalog_.warnings.push_back(
          (quarantines() ? unmatched_quarantine_warning : unmatched_skips_warning)(origin, texts, "no file"));
    }
    if (unknown_platforms_.empty()) return;
    catalog_.warnings.push_back(
        fmt::format("{}: nothing is {} for {}. Say where each is in `platforms`, or set it to false there",
                    rule_.origin, quarantines() ? "quarantined" : "skipped",
                    join({unknown_platforms_.begin(), unknown_platforms_.end()}, ", ")));
  }

  const SkipRule& rule_;
  Catalog& catalog_;
  std::vector<Skip>& skips_;
  Skip common_;
  std::vector<Job*> scope_;                      ///< In name order.
  std::map<std::string, Strings> without_file_;  ///< By origin.
  std::set<std::string> unknown_platforms_;
};

}  // namespace

void plan_skips(const Config& config, const Request& request, Catalog& catalog, CandidateJobs& candidates,
                Plan& plan) {
  for (const SkipRule& rule : config.skips) {
    const SkipUse use = request.use_of(rule);
    const bool has_all_files = request.targets.empty();
    if (use != SkipUse::ignore) SkipPlanner(rule, use, catalog, candidates, plan.skips).plan(has_all_files);
  }
  plan.only_skipped =
      std::ranges::any_of(request.skip_uses, [](const auto& use) { return use.second == SkipUse::invert; });
  if (!plan.only_skipped) return;
  for (CandidateJob& candidate : candidates) {
    if (std::ranges::none_of(candidate.job.skips,
                             [&](std::uint32_t number) { return plan.skips[number].inverted; })) {
      candidate.leave_out("no skip concerns it (--only-skipped)");
    }
  }
}

}  // namespace coord::suite
