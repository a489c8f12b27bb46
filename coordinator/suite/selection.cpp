#include "coordinator/suite/selection.hpp"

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

const FilePattern* first_match(const FilePatterns& patterns, const Draft& draft) {
  const auto found =
      std::ranges::find_if(patterns, [&](const FilePattern& pattern) { return draft.matches(pattern); });
  return found == patterns.end() ? nullptr : &*found;
}

void narrow(Draft& draft, TestFilter filter) {
  if (draft.job.launch.runner != Runner::command)
    draft.job.launch.selection.all_of.push_back(std::move(filter));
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

void apply_excludes(const FilePatterns& patterns, Drafts& drafts) {
  for (Draft& draft : drafts) {
    if (const FilePattern* pattern = first_match(patterns, draft)) {
      draft.leave_out(fmt::format("'{}' excludes it ({})", pattern->text(), pattern->origin()));
    }
  }
}

/// Someone who asks for a file by name should hear that the configuration overrules that.
template <class Predicate>
void warn_if_all_left_out(const std::string& asked, const Drafts& drafts, const Predicate& is_asked,
                          Strings& warnings) {
  const auto first = std::ranges::find_if(drafts, is_asked);
  const auto runs = [&](const Draft& draft) { return draft.selected() && is_asked(draft); };
  if (first != drafts.end() && std::none_of(first, drafts.end(), runs)) {
    warnings.push_back(fmt::format("{} does not run: {}", asked, first->left_out));
  }
}

bool is_target_of(const Target& target, const Draft& draft) {
  return draft.has_file == (target.kind != Target::Kind::job) && target.covers(draft.job.file()) &&
         (target.variant.empty() || target.variant == draft.job.variant ||
          target.variant == draft.stated_variant);
}

void apply_targets(const std::vector<Target>& targets, Drafts& drafts) {
  if (targets.empty()) return;
  for (const Target& target : targets) {
    const auto is_named = [&](const Draft& draft) { return is_target_of(target, draft); };
    if (!target.variant.empty() && std::ranges::none_of(drafts, is_named))
      throw Error("'{}' matches no variant. `coord list` shows those there are", target.given);
  }
  for (Draft& draft : drafts) {
    Strings ids;
    for (const Target& target : targets) {
      if (is_target_of(target, draft)) ids.push_back(target.id);
    }
    if (ids.empty()) {
      draft.leave_out("no PATH names it");
    } else if (std::ranges::count(ids, "") == 0) {
      narrow(draft, {.ids = std::move(ids)});
    }
  }
}

void require_variant(const FilePattern& pattern, const Drafts& drafts) {
  Strings labels;
  for (const Draft& draft : drafts) {
    if (draft.matches(pattern)) return;
    if (pattern.names(draft.job.file())) labels.push_back(draft.job.label());
  }
  throw Error("{}: '{}' matches no variant. Did you mean '{}'?", pattern.origin(), pattern.text(),
              nearest_word(pattern.text(), labels));
}

void apply_includes(const FilePatterns& patterns, Drafts& drafts) {
  if (patterns.empty()) return;
  for (const FilePattern& pattern : patterns) require_variant(pattern, drafts);
  for (Draft& draft : drafts) {
    if (first_match(patterns, draft) == nullptr) draft.leave_out("no --include matches it");
  }
}

void apply_range(const Request& request, const Strings& names, Drafts& drafts) {
  if (!request.first && !request.last) return;
  const auto is_first = [&](const std::string& name) { return !request.first || request.first->names(name); };
  const auto is_last = [&](const std::string& name) { return !request.last || request.last->names(name); };
  const std::string& first = *std::ranges::find_if(names, is_first);
  const std::string& last = *std::find_if(names.rbegin(), names.rend(), is_last);
  if (first > last) throw Error("--first {} comes after --last {} in name order. Swap them", first, last);
  for (Draft& draft : drafts) {
    if (draft.job.file() < first) draft.leave_out(fmt::format("it comes before {} (--first)", first));
    if (draft.job.file() > last) draft.leave_out(fmt::format("it comes after {} (--last)", last));
  }
}

void apply_last_failed(const FailedIds& failed, Drafts& drafts) {
  for (Draft& draft : drafts) {
    const auto ids = failed.find({draft.job.file(), draft.job.variant});
    if (ids == failed.end()) {
      draft.leave_out("it did not fail when it last ran (--last-failed)");
    } else if (draft.job.launch.collects() && std::ranges::count(ids->second, draft.job.file()) == 0) {
      narrow(draft, {.ids = ids->second});
    }
  }
}

}  // namespace

void select_drafts(const Config& config, const Request& request, const std::vector<Failure>& failures,
                   Catalog& catalog, Drafts& drafts) {
  apply_excludes(config.exclude, drafts);
  for (const Target& target : request.targets) {
    warn_if_all_left_out(
        target.given, drafts, [&](const Draft& draft) { return is_target_of(target, draft); },
        catalog.warnings);
  }
  for (const FilePattern& pattern : request.include) {
    warn_if_all_left_out(
        pattern.text(), drafts, [&](const Draft& draft) { return draft.matches(pattern); }, catalog.warnings);
  }
  apply_targets(request.targets, drafts);
  apply_includes(request.include, drafts);
  apply_excludes(request.exclude, drafts);
  apply_range(request, catalog.names, drafts);
  if (request.last_failed) {
    if (failures.empty()) catalog.warnings.emplace_back("--last-failed: no earlier run has left a failure");
    apply_last_failed(failed_ids(failures), drafts);
  }
  for (Draft& draft : drafts) {
    for (const TestFilter& expression : request.expressions) narrow(draft, expression);
    tell_pytest(request.expressions, draft.job.launch);
  }
}

void rank_drafts(const Request& request, const std::vector<Failure>& failures, Drafts& drafts) {
  constexpr int failed_rank = 1;
  constexpr int changed_rank = 2;
  const FailedIds failed = request.changed ? failed_ids(failures) : FailedIds{};
  for (Draft& draft : drafts) {
    Job& job = draft.job;
    if (const FilePattern* pattern = first_match(request.front, draft)) {
      job.rank = changed_rank + static_cast<int>(&request.front.back() - pattern) + 1;
    } else if (request.changed && std::ranges::binary_search(*request.changed, job.file())) {
      job.rank = changed_rank;
    } else if (failed.contains({job.file(), job.variant})) {
      job.rank = failed_rank;
    }
  }
}

}  // namespace coord::suite
