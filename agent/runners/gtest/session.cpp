#include "agent/runners/gtest/session.hpp"

#include <algorithm>

#include "agent/runners/gtest/program.hpp"
#include "common/base/error.hpp"

namespace coord::runners {

std::optional<ExitStatus> GtestSession::run() {
  GtestProgram program(start_batch());
  while (auto news = program.next()) {
    const bool is_last = std::holds_alternative<gtest_news::Finished>(*news);
    tests_.set_in_doubt(!program.doubts().empty());
    std::visit([this](auto& chosen) { on(std::move(chosen)); }, *news);
    if (is_last) {
      resolve(program.doubts());
      if (!tests_.goes_on()) tests_.end_session();
    } else if (has_run_its_share()) {
      program.kill();
      resolve(program.doubts());
      return std::nullopt;
    }
  }
  const ExitStatus status = program.wait();
  if (!finished_) resolve(program.doubts());
  const bool ended_well = finished_ && (status.ok() || (status.code() == 1 && saw_failure_));
  return ended_well ? std::nullopt : std::optional(status);
}

ChildOptions GtestSession::start_batch() {
  const std::vector<std::size_t> positions = tests_.next_batch();
  GtestBatch batch;
  for (const std::size_t position : positions) batch.push_back(case_at(position));
  ChildOptions options = command_.running(batch);
  for (std::size_t index = 0; index < batch.size(); ++index)
    unreported_.emplace(streamed_name(*batch[index]), positions[index]);
  batch_end_ = positions[batch.size() - 1] + 1;
  return options;
}

const GtestCase* GtestSession::case_at(std::size_t position) const {
  const auto test = tests_.test_at(position);
  return test ? &command_.cases()[*test] : nullptr;
}

const GtestCase* GtestSession::due_test() const {
  return tests_.position() < batch_end_ && tests_.goes_on() ? case_at(tests_.position()) : nullptr;
}

/// It has tests left that are no longer ours, and nothing but a signal can stop it. This suite's
/// tear-down comes first if it is next, or is owed.
bool GtestSession::has_run_its_share() const {
  if (tests_.goes_on() || finished_) return false;
  for (std::size_t position = tests_.position(); position < batch_end_; ++position) {
    const GtestCase* next = case_at(position);
    if (next != nullptr) return !suite_ || (streamed_suite(*next) == *suite_ && tests_.may_stop_in_suite());
  }
  return false;
}

void GtestSession::on(const gtest_news::Printed& printed) { tests_.add_output(printed.bytes); }

void GtestSession::on(const gtest_news::SuiteBegan& began) {
  suite_ = began.suite;
  // The suite's set-up is on its first test's clock, and a crash there is that test's.
  if (due_test() != nullptr && due_test()->suite == began.suite) tests_.begin();
}

void GtestSession::on(const gtest_news::TestBegan& began) {
  if (due_test() != nullptr && streamed_name(*due_test()) == began.name) tests_.begin();
  tests_.clear_output();
  tests_.add_output(began.output_so_far);
}

void GtestSession::on(gtest_news::TestFailing failing) {
  if (due_test() != nullptr && streamed_name(*due_test()) == failing.name)
    tests_.note_failure(std::move(failing.result));
}

void GtestSession::on(gtest_news::TestEnded ended) {
  const bool failed = is_red(ended.result.outcome);
  saw_failure_ |= failed;
  const auto found = unreported_.lower_bound(ended.name);
  if (found == unreported_.end() || found->first != ended.name) {
    // It was never listed, or shares its name, or the program's `main` replaced our filter.
    if (failed) report_on_file(blamed_on_file(ended.name, std::move(ended.result)));
    return;
  }
  // If `main` has changed the order, the result waits for its turn.
  tests_.settle(unreported_.extract(found).mapped(), std::move(ended.result));
}

void GtestSession::on(const gtest_news::SuiteEnded&) {
  suite_.reset();
  tests_.note_suite_end();
}

void GtestSession::on(gtest_news::FailedOutside failed) { report_on_file(std::move(failed.result)); }

void GtestSession::on(const gtest_news::Finished& finished) {
  finished_ = true;
  for (const auto& [name, position] : unreported_) tests_.settle(position, finished.unstarted);
}

/// The report knows. Without one, a test for each place in doubt runs again.
void GtestSession::resolve(const std::vector<DoubtfulSkip>& doubts) {
  if (doubts.empty()) return;
  const auto report = finished_ ? command_.take_report() : std::nullopt;
  std::map<std::string, bool> skips_at;
  const auto did_skip = [&](const DoubtfulSkip& doubt) {
    if (report) return report->skipped.contains(doubt.name);
    // Had it failed, the program has died or exits with 1, and a retry runs these tests again.
    if (!tests_.may_start_again()) return true;
    if (!skips_at.contains(doubt.place)) skips_at[doubt.place] = skips_again(doubt.name);
    return skips_at[doubt.place];
  };
  std::optional<Result> failures;
  for (const DoubtfulSkip& doubt : doubts) {
    if (did_skip(doubt)) continue;
    if (!failures)
      failures =
          blamed_on_file(doubt.name, {.type = doubt.as_failure.type, .message = doubt.as_failure.message});
    failures->text += fmt::format("{} failed, and did not skip:\n{}", doubt.name, doubt.as_failure.text);
  }
  if (failures) report_on_file(std::move(*failures));
}

bool GtestSession::skips_again(const std::string& name) {
  const auto test = std::ranges::find(command_.cases(), name, streamed_name);
  if (test == command_.cases().end()) return false;
  GtestBatch batch{&*test};
  GtestProgram program(command_.running(batch));
  bool skipped = false;
  while (const auto news = program.next()) {
    const auto* ended = std::get_if<gtest_news::TestEnded>(&*news);
    if (ended != nullptr && ended->name == name) skipped = ended->result.outcome == Outcome::skipped;
  }
  return skipped && program.doubts().empty();
}

void GtestSession::report_on_file(Result failure) {
  saw_failure_ = true;
  tests_.report_on_file(std::move(failure));
}

}  // namespace coord::runners
