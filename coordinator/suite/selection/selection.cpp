#include "coordinator/suite/selection/selection.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/model/placeholders.hpp"

namespace coord::suite {
namespace {

/// The ids that failed, by file and variant.
using FailedIds = std::map<std::pair<std::string, std::string>, Strings>;

FailedIds failed_ids(const std::vector<Failure>& failures) {
  FailedIds ids;
  for (const Failure& failure : failures) ids[{failure.file, failure.variant}].push_back(failure.id);
  return ids;
}

const FilePattern* first_match(const FilePatterns& patterns, const CandidateJob& candidate) {
  const auto found =
      std::ranges::find_if(patterns, [&](const FilePattern& pattern) { return candidate.matches(pattern); });
  return found == patterns.end() ? nullptr : &*found;
}

void narrow(CandidateJob& candidate, TestFilter filter) {
  if (candidate.job.launch.runner != Runner::command)
    candidate.job.launch.selection.all_of.push_back(std::move(filter));
}

/// pytest has to see `-k` and `-m` too, since plugins look at them and `-m` replaces the one in `addopts`.
void tell_pytest(const std::vector<TestFilter>& expressions, Launch& launch) {
  if (launch.runner != Runner::pytest || !launch.collects()) return;
  for (const auto& [option, field] : {std::pair{"-k", &TestFilter::k}, std::pair{"-m", &TestFilter::m}}) {
    Strings given;
    for (const TestFilter& expression : expressions) {
      if (!(expression.*field).empty()) given.push_back(expression.*field);
    }
    if (given.empty()) continue;
    const std::string all = given.size() == 1 ? given.front() : "(" + join(given, ") and (") + ")";
    launch.args.insert(launch.args.begin(), {option, escape_braces(all)});
  }
}

void apply_excludes(const FilePatterns& patterns, CandidateJobs& candidates) {
  for (CandidateJob& candidate : candidates) {
    if (const FilePattern* pattern = first_match(patterns, candidate)) {
      candidate.leave_out(fmt::format("'{}' excludes it ({})", pattern->text(), pattern->origin()));
    }
  }
}

/// Someone who asks for a file by name should hear that the configuration overrules that.
template <class Predicate>
void warn_if_all_left_out(const std::string& asked, const CandidateJobs& candidates,
                          const Predicate& is_asked, Strings& warnings) {
  const auto first = std::ranges::find_if(candidates, is_asked);
  const auto runs = [&](const CandidateJob& candidate) {
    return candidate.selected() && is_asked(candidate);
  };
  if (first != candidates.end() && std::none_of(first, candidates.end(), runs)) {
    warnings.push_back(fmt::format("{} does not run: {}", asked, first->left_out));
  }
}

bool is_target_of(const Target& target, const CandidateJob& candidate) {
  return candidate.has_file == (target.kind != Target::Kind::job) && target.covers(candidate.job.file()) &&
         (target.variant.empty() || target.variant == candidate.job.variant ||
          target.variant == candidate.stated_variant);
}

void apply_targets(const std::vector<Target>& targets, CandidateJobs& candidates) {
  if (targets.empty()) return;
  for (const Target& target : targets) {
    const auto is_named = [&](const CandidateJob& candidate) { return is_target_of(target, candidate); };
    if (!target.variant.empty() && std::ranges::none_of(candidates, is_named))
      throw Error("'{}' matches no variant. `coord list` shows those there are", target.given);
  }
  for (CandidateJob& candidate : candidates) {
    Strings ids;
    for (const Target& target : targets) {
      if (is_target_of(target, candidate)) ids.push_back(target.id);
    }
    if (ids.empty()) {
      candidate.leave_out("no PATH names it");
    } else if (std::ranges::count(ids, "") == 0) {
      narrow(candidate, {.ids = std::move(ids)});
    }
  }
}

void require_variant(const FilePattern& pattern, const CandidateJobs& candidates) {
  Strings labels;
  for (const CandidateJob& candidate : candidates) {
    if (candidate.matches(pattern)) return;
    if (pattern.names(candidate.job.file())) labels.push_back(candidate.job.label());
  }
  throw Error("{}: '{}' matches no variant. Did you mean '{}'?", pattern.origin(), pattern.text(),
              nearest_word(pattern.text(), labels));
}

void apply_includes(const FilePatterns& patterns, CandidateJobs& candidates) {
  if (patterns.empty()) return;
  for (const FilePattern& pattern : patterns) require_variant(pattern, candidates);
  for (CandidateJob& candidate : candidates) {
    if (first_match(patterns, candidate) == nullptr) candidate.leave_out("no --include matches it");
  }
}

void apply_range(const Request& request, const Strings& names, CandidateJobs& candidates) {
  if (!request.first && !request.last) return;
  const auto is_first = [&](const std::string& name) { return !request.first || request.first->names(name); };
  const auto is_last = [&](const std::string& name) { return !request.last || request.last->names(name); };
  const std::string& first = *std::ranges::find_if(names, is_first);
  const std::string& last = *std::find_if(names.rbegin(), names.rend(), is_last);
  if (first > last) throw Error("--first {} comes after --last {} in name order. Swap them", first, last);
  for (CandidateJob& candidate : candidates) {
    if (candidate.job.file() < first) candidate.leave_out(fmt::format("it comes before {} (--first)", first));
    if (candidate.job.file() > last) candidate.leave_out(fmt::format("it comes after {} (--last)", last));
  }
}

void apply_last_failed(const FailedIds& failed, CandidateJobs& candidates) {
  for (CandidateJob& candidate : candidates) {
    const auto ids = failed.find({candidate.job.file(), candidate.job.variant});
    if (ids == failed.end()) {
      candidate.leave_out("it did not fail when it last ran (--last-failed)");
    } else if (candidate.job.launch.collects() &&
               std::ranges::count(ids->second, candidate.job.file()) == 0) {
      narrow(candidate, {.ids = ids->second});
    }
  }
}

}  // namespace

void select_candidates(const Config& config, const Request& request, const std::vector<Failure>& failures,
                       Catalog& catalog, CandidateJobs& candidates) {
  apply_excludes(config.exclude, candidates);
  for (const Target& target : request.targets) {
    warn_if_all_left_out(
        target.given, candidates,
        [&](const CandidateJob& candidate) { return is_target_of(target, candidate); }, catalog.warnings);
  }
  for (const FilePattern& pattern : request.include) {
    warn_if_all_left_out(
        pattern.text(), candidates, [&](const CandidateJob& candidate) { return candidate.matches(pattern); },
        catalog.warnings);
  }
  apply_targets(request.targets, candidates);
  apply_includes(request.include, candidates);
  apply_excludes(request.exclude, candidates);
  apply_range(request, catalog.names, candidates);
  if (request.last_failed) {
    if (failures.empty()) catalog.warnings.emplace_back("--last-failed: no earlier run has left a failure");
    apply_last_failed(failed_ids(failures), candidates);
  }
  for (CandidateJob& candidate : candidates) {
    for (const TestFilter& expression : request.expressions) narrow(candidate, expression);
    tell_pytest(request.expressions, candidate.job.launch);
  }
}

void rank_candidates(const Request& request, const std::vector<Failure>& failures,
                     CandidateJobs& candidates) {
  constexpr int failed_rank = 1;
  constexpr int changed_rank = 2;
  const FailedIds failed = request.changed ? failed_ids(failures) : FailedIds{};
  for (CandidateJob& candidate : candidates) {
    Job& job = candidate.job;
    if (const FilePattern* pattern = first_match(request.front, candidate)) {
      job.rank = changed_rank + static_cast<int>(&request.front.back() - pattern) + 1;
    } else if (request.changed && std::ranges::binary_search(*request.changed, job.file())) {
      job.rank = changed_rank;
    } else if (failed.contains({job.file(), job.variant})) {
      job.rank = failed_rank;
    }
  }
}

}  // namespace coord::suite
