#include "coordinator/analysis/baseline_match.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "coordinator/analysis/signature.hpp"

namespace coord::analysis {
namespace {

bool passed(const BaselineCase& entry) {
  return entry.outcome == BaselineOutcome::passed || entry.outcome == BaselineOutcome::flaky;
}

/// pytest's class names hold the module's path, from a folder that may lie above coord's root.
bool is_below(const BaselineClass& group, const std::string& path) {
  return contains("." + group.classname + ".", "." + replace_all(file_case(path).name, "/", ".") + ".");
}

/// What the run has learned of a file under one variant.
struct FileState {
  bool all_tests_known = true;
  const Result* skipped_whole = nullptr;
};

class Matcher {
 public:
  Matcher(const RunRecord& run, const Baseline& baseline) : run_(run), baseline_(baseline) {
    for (const Job& job : run.plan.jobs) files_.try_emplace(job.label());
    for (const BaselineClass& group : baseline.classes) {
      suites_are_files_ |= files_.contains(group.suite);
      auto& names = entries_[group.classname];
      for (const BaselineCase& entry : group.cases)
        names.emplace(without_repeat_mark(entry.name), Entry{&group, &entry});
    }
  }

  BaselineMatch match() && {
    for (JobId job = 0; job < run_.jobs.size(); ++job) {
      for (const CaseRecord& record : run_.jobs[job].cases) add({&run_.plan.jobs[job], &record});
    }
    match_.is_related |= suites_are_files_ || baseline_.has_file_of_suite;
    if (!match_.is_related) return std::move(match_);
    for (const BaselineClass& group : baseline_.classes) add_missing(group);
    return std::move(match_);
  }

 private:
  struct Entry {
    const BaselineClass* group = nullptr;
    const BaselineCase* test = nullptr;
  };

  void add(CaseRef test) {
    const CaseRecord& record = *test.record;
    const Result& result = record.result();
    const std::string suite = test.job->with_variant(test.file());
    note_file(test, files_[suite]);
    const BaselineCase* entry = find(record.test.classname, test.job->with_variant(record.test.name), suite);
    if (entry == nullptr) return;
    match_.is_related = true;
    matched_.insert(entry);
    if (std::ranges::any_of(record.tries, is_failure, &Try::result)) {
      match_.counterparts[&record] = entry;
    } else if (passed(*entry) && !is_pass(result.outcome) && !was_not_reached(record.result())) {
      match_.skipped.push_back({test.label(), headline_of(result)});
    }
  }

  void note_file(CaseRef test, FileState& file) {
    const CaseRecord& record = *test.record;
    if (!suites_are_files_) file_of_class_.try_emplace(record.test.classname, &file);
    const bool is_file = record.test.id == test.file();
    if (was_not_reached(record.result()) || (is_file && record.red())) {
      file.all_tests_known = false;
      for (const JobId other : test.job->joined.value_or(std::vector<JobId>{}))
        files_[run_.plan.jobs[other].label()].all_tests_known = false;
    } else if (is_file && record.result().outcome == Outcome::skipped) {
      file.skipped_whole = &record.result();
    }
  }

  /// Two programs may have tests of the same name.
  const BaselineCase* find(const std::string& classname, const std::string& name, const std::string& suite) {
    const auto names = entries_.find(classname);
    if (names == entries_.end()) return nullptr;
    const auto [first, last] = names->second.equal_range(without_repeat_mark(name));
    if (first == last) return nullptr;
    const auto closeness = [&](const auto& each) {
      return std::pair(each.second.group->suite == suite, each.second.test->name == name);
    };
    const Entry& closest = std::ranges::max_element(first, last, {}, closeness)->second;
    const bool is_of_other_file = closest.group->suite != suite && files_.contains(closest.group->suite);
    return is_of_other_file ? nullptr : closest.test;
  }

  const FileState* file_of(const BaselineClass& group) const {
    if (suites_are_files_) return files_.contains(group.suite) ? &files_.at(group.suite) : nullptr;
    if (file_of_class_.contains(group.classname)) return file_of_class_.at(group.classname);
    const auto job =
        std::ranges::find_if(run_.plan.jobs, [&](const Job& each) { return is_below(group, each.file()); });
    return job == run_.plan.jobs.end() ? nullptr : &files_.at(job->label());
  }

  bool was_searched_for(const BaselineClass& group) const {
    const Strings& paths = run_.plan.scope.paths;
    const auto holds_it = [&](const std::string& path) {
      if (path.empty() || path == ".") return true;
      return suites_are_files_ ? group.suite.starts_with(path + "/") : is_below(group, path);
    };
    return baseline_.run_has_all_files &&
           (run_.started.arguments.operands.empty() || std::ranges::any_of(paths, holds_it));
  }

  void add_missing(const BaselineClass& group) {
    const auto is_missing = [&](const BaselineCase& entry) {
      return passed(entry) && !matched_.contains(&entry);
    };
    if (!baseline_.run_has_all_tests || std::ranges::none_of(group.cases, is_missing)) return;
    const FileState* file = file_of(group);
    if (file == nullptr ? !was_searched_for(group) : !file->all_tests_known) return;
    for (const BaselineCase& entry : group.cases) {
      if (!is_missing(entry)) continue;
      std::string label = group.classname.empty() ? entry.name : group.classname + "::" + entry.name;
      if (file != nullptr && file->skipped_whole != nullptr) {
        match_.skipped.push_back({std::move(label), headline_of(*file->skipped_whole)});
      } else {
        match_.gone.push_back({.label = std::move(label)});
      }
    }
  }

  const RunRecord& run_;
  const Baseline& baseline_;
  /// By class name, then by name.
  std::unordered_map<std::string_view, std::unordered_multimap<std::string_view, Entry>> entries_;
  std::map<std::string, FileState> files_;
  bool suites_are_files_ = false;  ///< As in a report of coord's.
  std::unordered_map<std::string_view, const FileState*> file_of_class_;
  std::unordered_set<const BaselineCase*> matched_;
  BaselineMatch match_;
};

}  // namespace

std::string_view without_repeat_mark(std::string_view name) {
  const auto mark = name.rfind(" #");
  return mark != std::string_view::npos && parse_integer(name.substr(mark + 2)) ? name.substr(0, mark) : name;
}

std::string foreign_baseline_error(const Baseline& baseline) {
  return fmt::format(
      "the baseline {} shares no test and no file with this run, so nothing is compared with it. "
      "Name a run or a JUnit file of the same suite",
      baseline.name);
}

BaselineMatch match_baseline(const RunRecord& run, const Baseline& baseline) {
  return Matcher(run, baseline).match();
}

}  // namespace coord::analysis
