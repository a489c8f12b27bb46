#include "agent/runners/gtest/session.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/runners/gtest/end_checks.hpp"
#include "agent/runners/gtest/program.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

/// A test's failure, for where that test cannot take it.
Result blamed_on_file(const std::string& test, Result failure) {
  failure.outcome = Outcome::error;
  failure.message.insert(0, test + " failed: ");
  return failure;
}

}  // namespace

GtestSession::GtestSession(const WorkerRequest& request, GtestCommand& command,
                           std::vector<GtestEntry> entries, Send send)
    : request_(request),
      command_(command),
      entries_(std::move(entries)),
      send_(std::move(send)),
      output_file_(::open((fs::path(request.folder) / stdout_file).c_str(),
                          O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {}

ExitStatus GtestSession::run() {
  const auto count = static_cast<std::uint32_t>(entries_.size());
  if (request_.only_first && count > 1) entries_.resize(1);
  claimed_ = std::min<std::size_t>(entries_.size(), 1);
  if (entries_.size() > 1) ::eventfd_write(tokens_fd, entries_.size() - 1);
  send_(event::ListFixed{count});

  for (pass_settled(); goes_on(); pass_settled()) {
    if (const auto death = run_program()) return *death;
  }
  end_session();
  return {};
}

/// Returns the program's status if it died, in a test or at exit.
std::optional<ExitStatus> GtestSession::run_program() {
  GtestProgram program(start_batch());
  while (auto news = program.next()) {
    const bool is_last = std::holds_alternative<gtest_news::Finished>(*news);
    progress_.in_doubt = !program.doubts().empty();
    std::visit([this](auto& chosen) { on(std::move(chosen)); }, *news);
    if (is_last) {
      resolve(program.doubts());
      // Said before the program exits, so that a hang there is told from one in a test.
      if (!goes_on()) end_session();
    } else if (has_run_its_share()) {
      program.kill();
      resolve(program.doubts());
      return std::nullopt;
    }
  }
  const ExitStatus status = program.wait();
  if (!progress_.finished) resolve(program.doubts());
  const bool ended_well =
      progress_.finished && (status.ok() || (status.code() == 1 && progress_.saw_failure));
  return ended_well ? std::nullopt : std::optional(status);
}

ChildOptions GtestSession::start_batch() {
  GtestBatch batch;
  for (std::size_t position = position_; position < entries_.size(); ++position) {
    const GtestCase* test = entries_[position].test;
    if (test == nullptr) continue;
    if (!batch.empty() && test <= batch.back()) break;
    batch.push_back(test);
  }
  ChildOptions options = command_.running(batch);
  progress_ = {.batch_end = position_};
  for (const GtestCase* test : batch) {
    while (entries_[progress_.batch_end].test != test) ++progress_.batch_end;
    progress_.unreported.emplace(streamed_name(*test), progress_.batch_end++);
  }
  return options;
}

const GtestCase* GtestSession::due_test() const {
  return position_ < progress_.batch_end && goes_on() ? entries_[position_].test : nullptr;
}

/// It has tests left that are no longer ours, and nothing but a signal can stop it. If they begin with
/// another suite, this one's tear-down comes first.
bool GtestSession::has_run_its_share() const {
  if (goes_on() || progress_.finished) return false;
  for (std::size_t position = position_; position < progress_.batch_end; ++position) {
    const GtestCase* next = entries_[position].test;
    if (next != nullptr) return !progress_.suite || streamed_name(*next).starts_with(*progress_.suite + ".");
  }
  return false;
}

void GtestSession::on(const gtest_news::Printed& printed) { write_all(output_file_.get(), printed.bytes); }

void GtestSession::on(const gtest_news::SuiteBegan& began) {
  progress_.suite = began.suite;
  // The suite's set-up is on its first test's clock, and a crash there is that test's.
  if (due_test() != nullptr && due_test()->suite == began.suite) begin();
}

void GtestSession::on(const gtest_news::TestBegan& began) {
  if (due_test() != nullptr && streamed_name(*due_test()) == began.name) begin();
  if (output_file_) ensure(::ftruncate(output_file_.get(), 0) == 0, "the worker's own file can be emptied");
  write_all(output_file_.get(), began.output_so_far);
}

void GtestSession::on(gtest_news::TestEnded ended) {
  const bool failed = is_red(ended.result.outcome);
  progress_.saw_failure |= failed;
  const auto found = progress_.unreported.lower_bound(ended.name);
  if (found == progress_.unreported.end() || found->first != ended.name) {
    // It was never listed, or shares its name, or the program's `main` replaced our filter.
    if (failed) report_on_file(blamed_on_file(ended.name, std::move(ended.result)));
    return;
  }
  // If `main` has changed the order, the result waits for its turn.
  entries_[found->second] = {.settled = std::move(ended.result)};
  progress_.unreported.erase(found);
  pass_settled();
}

void GtestSession::on(const gtest_news::SuiteEnded&) { progress_.suite.reset(); }

void GtestSession::on(gtest_news::FailedOutside failed) { report_on_file(std::move(failed.result)); }

void GtestSession::on(const gtest_news::Finished& finished) {
  progress_.finished = true;
  for (const auto& [name, position] : progress_.unreported)
    entries_[position] = {.settled = finished.unstarted};
  pass_settled();
}

/// The report knows. Without one, a test for each place in doubt runs again.
void GtestSession::resolve(const std::vector<DoubtfulSkip>& doubts) {
  if (doubts.empty()) return;
  const auto report = progress_.finished ? command_.take_report() : std::nullopt;
  std::map<std::string, bool> skips_at;
  const auto did_skip = [&](const DoubtfulSkip& doubt) {
    if (report) return report->skipped.contains(doubt.name);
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
  progress_.saw_failure = true;
  if (!std::exchange(progress_.reported_on_file, true))
    send_(event::Reported{file_case(request_.file), std::move(failure)});
}

void GtestSession::begin() {
  if (began_at_) return;
  eventfd_t token = 0;
  if (claimed_ < entries_.size() && ::eventfd_read(tokens_fd, &token) == 0) ++claimed_;
  began_at_ = monotonic_now();
  send_(event::TestBegan{static_cast<std::uint32_t>(position_)});
  // For a crash or a timeout, which cannot be foreseen.
  if (retry_needs_earlier_tests()) send_(event::SharedTeardown{static_cast<std::uint32_t>(position_)});
}

/// Should the process die in this test. Only one that runs the earlier tests again makes up for what its end
/// would have said about them.
bool GtestSession::retry_needs_earlier_tests() {
  if (!request_.may_retry || position_ == 0) return false;
  if (progress_.in_doubt || request_.force_split) return progress_.in_doubt;
  if (!has_end_check_)
    has_end_check_ = end_check_of(fs::path(request_.root) / request_.file, command_.listed()).has_value();
  return *has_end_check_;
}

void GtestSession::end(Result result) {
  result.duration = std::max(result.duration, monotonic_now() - *std::exchange(began_at_, std::nullopt));
  if (is_red(result.outcome)) {
    poisoned_ = std::ranges::any_of(request_.poison,
                                    [&](const std::string& sign) { return contains(result.text, sign); });
    if (poisoned_ && retry_needs_earlier_tests()) result.rerun = Rerun::behind_earlier;
  } else if (!request_.keep_all_output) {
    result.out.clear();
  }
  send_(event::TestEnded{static_cast<std::uint32_t>(position_++), std::move(result)});
}

void GtestSession::pass_settled() {
  while (goes_on() && entries_[position_].test == nullptr) {
    begin();
    end(std::move(entries_[position_].settled));
  }
}

void GtestSession::end_session() {
  if (!std::exchange(ended_, true)) send_(event::SessionEnded{poisoned_});
}

}  // namespace coord::runners
