#include "agent/runners/command_runner.hpp"

#include <algorithm>
#include <array>

#include "agent/runners/worker_protocol.hpp"
#include "common/base/error.hpp"
#include "common/junit/reader.hpp"
#include "common/model/job_start.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

Result judge_status(const Launch& launch, const CommandEnd& end) {
  constexpr int pytest_selected_nothing = 5;
  if (end.status && end.status->ok()) return {};
  if (launch.runner == Runner::pytest && end.status && end.status->code() == pytest_selected_nothing)
    return skipped_result("pytest selected no test");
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
      if (found.test.id.size() > limits::id_bytes) throw LongId(found.test.id);
      cases.push_back(
          {assign.attempt, std::move(found.test), std::move(found.result), std::move(found.earlier)});
    }
  }
  return cases;
}

/// Whether the failures in its report may be all that is wrong with a command.
bool failures_explain(const Launch& launch, const CommandEnd& end) {
  // What runners exit with after a failed test: most of them, CTest, Catch2 and nextest.
  constexpr std::array statuses{0, 1, 8, 42, 100};
  constexpr std::array stopping_options{"fail_fast",         "--fail-fast", "-failfast",
                                        "--stop-on-failure", "--abort",     "--bail"};
  const std::string words = fmt::format("{} {} {}", join(launch.command, " "), join(launch.args, " "),
                                        join(launch.extra_args, " "));
  // pytest may have its -x from a file or a variable, so what it prints counts.
  const bool may_have_stopped =
      contains(end.output, "! stopping after ") ||
      std::ranges::any_of(stopping_options, [&](const char* option) { return contains(words, option); });
  return !may_have_stopped && end.status && std::ranges::count(statuses, end.status->code().value_or(0)) > 0;
}

}  // namespace

std::string describe_end(const CommandEnd& end, Seconds timeout) {
  return end.status ? end.status->describe() : "timed out after " + format_duration(timeout);
}

std::vector<msg::Reported> judge_command(const msg::Assign& assign, const CommandEnd& end,
                                         const fs::path& junit, bool keep_all_output) {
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
  if (own.outcome != Outcome::error) {
    const Rerun rerun = !failures_explain(assign.launch, end) ? Rerun::never
                        : own.outcome == Outcome::failed      ? Rerun::whole_command
                                                              : Rerun::alone;
    for (msg::Reported& reported : cases) reported.result.rerun = rerun;
  }
  if (cases.empty() || own.outcome == Outcome::error || (own.outcome == Outcome::failed && !has_red)) {
    own.duration = cases.empty() ? end.duration : Seconds(0);
    own.out = end.output;
    cases.push_back({assign.attempt, file_case(assign.launch.file), std::move(own)});
  }
  for (msg::Reported& reported : cases) {
    if (is_red(reported.result.outcome) || keep_all_output) continue;
    reported.result.out.clear();
    reported.result.err.clear();
  }
  return cases;
}

}  // namespace coord::runners
