#include "agent/runners/command_runner.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/junit/reader.hpp"

namespace coord::runners {
namespace {

constexpr int pytest_selected_nothing = 5;

void append_words(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// As much of a selection as pytest's command line can say exactly.
class SelectionArguments {
 public:
  explicit SelectionArguments(const Selection& selection) {
    for (const TestFilter& filter : selection.all_of) keep(filter);
    if (selection.any_of && selection.any_of->size() == 1) {
      keep(selection.any_of->front());
    } else if (selection.any_of) {
      exact_ = false;
    }
    for (const TestFilter& filter : selection.none_of) leave_out(filter);
    for (const SkipFilter& skip : selection.skips) leave_out(skip.filter);
  }

  bool exact() const { return exact_; }

  Strings words(const Placeholders& values) const {
    Strings words;
    for (const std::string& id : ids_) words.push_back(values.root + "/" + id);
    if (ids_.empty()) words.push_back(values.file);
    if (!k_.empty()) append_words(words, {"-k", join(k_, " and ")});
    if (!m_.empty()) append_words(words, {"-m", join(m_, " and ")});
    return words;
  }

 private:
  void keep(const TestFilter& filter) {
    if (!filter.k.empty()) k_.push_back("(" + filter.k + ")");
    if (!filter.m.empty()) m_.push_back("(" + filter.m + ")");
    if (!filter.patterns.empty() || !filter.names.empty() || (!ids_.empty() && !filter.ids.empty())) {
      exact_ = false;
    } else if (!filter.ids.empty()) {
      ids_ = filter.ids;
    }
  }

  void leave_out(const TestFilter& filter) {
    const bool by_name = !filter.ids.empty() || !filter.patterns.empty() || !filter.names.empty();
    if (by_name || filter.k.empty() == filter.m.empty()) {
      exact_ = false;
    } else {
      (filter.k.empty() ? m_ : k_).push_back("not (" + filter.k + filter.m + ")");
    }
  }

  Strings ids_;
  Strings k_;
  Strings m_;
  bool exact_ = true;
};

bool selects_tests(const Selection& selection) {
  return !selection.all_of.empty() || selection.any_of || !selection.none_of.empty() ||
         !selection.skips.empty();
}

bool promises_junit(const Launch& launch) {
  const auto in_value = [](const auto& entry) {
    return entry.second && uses_placeholder(*entry.second, "junit");
  };
  return uses_placeholder(launch.command, "junit") || uses_placeholder(launch.args, "junit") ||
         uses_placeholder(launch.wrapper, "junit") || std::ranges::any_of(launch.env, in_value);
}

Result judge_status(const Launch& launch, const CommandEnd& end) {
  if (end.status && end.status->ok()) return {};
  if (end.status && launch.runner == Runner::pytest && end.status->code() == pytest_selected_nothing) {
    return skipped_result("pytest selected no test");
  }
  const std::string message = "the command " + describe_end(end, launch.timeouts.test);
  if (!end.status) return error_result(error_type::timeout, message);
  if (end.status->signal()) return error_result(error_type::crash, message);
  return {.outcome = Outcome::failed, .type = error_type::exit, .message = message};
}

std::vector<msg::Reported> junit_cases(const msg::Assign& assign, const fs::path& path) {
  if (!fs::exists(path)) throw Error("the command wrote no report to {{junit}}");
  std::vector<msg::Reported> cases;
  junit::Report report = junit::read_report(path);
  for (junit::Suite& suite : report.suites) {
    for (junit::Case& found : suite.cases) {
      found.test.id = assign.launch.file + "::" + found.test.id;
      cases.push_back({assign.attempt, std::move(found.test), std::move(found.result)});
    }
  }
  return cases;
}

}  // namespace

CommandLine command_line(const Launch& launch, const Placeholders& values) {
  CommandLine line{.words = expand(launch.wrapper, values)};
  if (launch.runner == Runner::pytest) {
    const SelectionArguments selection(launch.selection);
    line.drops_selection = !selection.exact();
    append_words(line.words, values.python);
    append_words(line.words, {"-m", "pytest", "-o", "cache_dir=" + values.tmp + "/.pytest_cache"});
    append_words(line.words, selection.words(values));
    append_words(line.words, values.args);
  } else if (launch.runner == Runner::script) {
    line.drops_selection = selects_tests(launch.selection);
    append_words(line.words, values.python);
    line.words.push_back(values.file);
    append_words(line.words, values.args);
  } else {
    line.drops_selection = launch.runner == Runner::gtest && selects_tests(launch.selection);
    append_words(line.words, expand(launch.command, values));
    if (launch.command.empty()) line.words.push_back(fs::path(values.root) / launch.file);
    if (!uses_placeholder(launch.command, "args")) append_words(line.words, expand(launch.args, values));
  }
  return line;
}

std::string describe_end(const CommandEnd& end, Seconds timeout) {
  return end.status ? end.status->describe() : "timed out after " + format_duration(timeout);
}

std::vector<msg::Reported> judge_command(const msg::Assign& assign, const CommandEnd& end,
                                         const fs::path& junit) {
  Result own = judge_status(assign.launch, end);
  std::vector<msg::Reported> cases;
  if (promises_junit(assign.launch)) {
    try {
      cases = junit_cases(assign, junit);
      if (cases.empty() && !is_red(own.outcome)) own = skipped_result("the command's report holds no test");
    } catch (const Error& error) {
      if (!is_red(own.outcome)) own = error_result(error_type::collection, error.what());
    }
  }
  const bool has_red = std::ranges::any_of(cases, [](const auto& one) { return is_red(one.result.outcome); });
  if (cases.empty() || own.outcome == Outcome::error || (own.outcome == Outcome::failed && !has_red)) {
    own.duration = cases.empty() ? end.duration : Seconds(0);
    own.out = end.output;
    cases.push_back({assign.attempt, file_case(assign.launch.file), std::move(own)});
  }
  return cases;
}

}  // namespace coord::runners
