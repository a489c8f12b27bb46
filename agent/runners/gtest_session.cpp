#include "agent/runners/gtest_session.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/runners/gtest_output.hpp"
#include "common/base/error.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

void append_bounded(std::string& text, std::string_view more) {
  text += more;
  if (text.size() > 4 * limits::result_text_bytes) text = head_and_tail(text, 2 * limits::result_text_bytes);
}

}  // namespace

GtestSession::GtestSession(const WorkerRequest& request, const GtestCommand& command,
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
  progress_ = {};
  PacedProgram program(command_.running(next_batch(), fs::path(request_.folder) / "gtest-flags"));
  std::string line;
  while (const auto output = program.next_output()) {
    write_all(STDOUT_FILENO, *output);
    if (progress_.in_test) write_all(output_file_.get(), *output);
    for (std::string_view rest = *output; !rest.empty();) {
      const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
      append_bounded(line, rest.substr(0, length));
      rest.remove_prefix(length);
      if (line.ends_with('\n')) on_line(std::exchange(line, {}));
      // It has tests left that are no longer ours, and nothing but a signal can stop it.
      if (position_ < batch_end_ && !goes_on()) return std::nullopt;
    }
  }
  const ExitStatus status = program.wait();
  const bool ended_well =
      progress_.summed_up && (status.ok() || (status.code() == 1 && progress_.saw_failure));
  return ended_well ? std::nullopt : std::optional(status);
}

std::vector<const GtestCase*> GtestSession::next_batch() {
  std::vector<const GtestCase*> batch;
  for (std::size_t position = position_; position < entries_.size(); ++position) {
    const GtestCase* test = entries_[position].test;
    if (test == nullptr) continue;
    if (!batch.empty() && test <= batch.back()) break;
    batch.push_back(test);
    batch_end_ = position + 1;
  }
  return batch;
}

void GtestSession::on_line(std::string_view line) {
  const GtestCase* test = position_ < batch_end_ ? entries_[position_].test : nullptr;
  if (progress_.in_test) {
    const auto verdict = gtest_output::verdict_on(line, test->full_name());
    append_bounded(progress_.test_output, verdict ? verdict->before : line);
    if (!verdict) return;
    progress_.in_test = false;
    end(gtest_output::result_of(verdict->outcome, std::exchange(progress_.test_output, {})));
    pass_settled();
  } else if (test != nullptr && gtest_output::starts_test(line, test->full_name())) {
    report_outside_failure();  // The program may never reach its summary.
    begin();
    progress_.in_test = true;
  } else if (test != nullptr && gtest_output::opens_suite(line, test->suite)) {
    begin();  // Its suite's set-up is on the test's clock, and a crash there is the test's.
  } else if (gtest_output::ends_session(line)) {
    on_summary();
  } else {
    progress_.failed_outside |= gtest_output::reports_failure(line);
    append_bounded(progress_.other_output, line);
  }
}

void GtestSession::on_summary() {
  if (std::exchange(progress_.summed_up, true)) return;
  const std::string& output = progress_.other_output;
  // A global set-up that fails or skips keeps every test from starting.
  const bool all_skipped = !progress_.failed_outside && contains(output, ": Skipped\n");
  for (; position_ < batch_end_ && goes_on(); pass_settled()) {
    Result unstarted = error_result(error_type::not_run, "the program listed this test, but did not run it");
    unstarted.text = output;
    begin();
    end(all_skipped ? gtest_output::result_of(Outcome::skipped, output) : unstarted);
  }
  report_outside_failure();
  // Said before the program exits, so that a hang there is told from one in a test.
  if (!goes_on()) end_session();
}

void GtestSession::report_outside_failure() {
  if (!progress_.failed_outside || std::exchange(progress_.reported_outside, true)) return;
  progress_.saw_failure = true;
  Result failure = gtest_output::result_of(Outcome::error, progress_.other_output);
  failure.message.insert(0, "a set-up or tear-down failed: ");
  send_(event::Reported{file_case(request_.file), std::move(failure)});
}

void GtestSession::begin() {
  if (began_at_) return;
  eventfd_t token = 0;
  if (claimed_ < entries_.size() && ::eventfd_read(tokens_fd, &token) == 0) ++claimed_;
  if (output_file_) ensure(::ftruncate(output_file_.get(), 0) == 0, "the worker's own file can be emptied");
  began_at_ = monotonic_now();
  send_(event::TestBegan{static_cast<std::uint32_t>(position_)});
}

void GtestSession::end(Result result) {
  result.duration = monotonic_now() - *std::exchange(began_at_, std::nullopt);
  if (is_red(result.outcome)) {
    progress_.saw_failure = true;
    poisoned_ = std::ranges::any_of(request_.poison,
                                    [&](const std::string& sign) { return contains(result.text, sign); });
  } else if (!request_.keep_all_output) {
    result.out.clear();
  }
  send_(event::TestEnded{static_cast<std::uint32_t>(position_++), std::move(result)});
}

void GtestSession::pass_settled() {
  while (goes_on() && entries_[position_].test == nullptr) {
    begin();
    end(entries_[position_].settled);
  }
}

void GtestSession::end_session() {
  if (!std::exchange(ended_, true)) send_(event::SessionEnded{poisoned_});
}

}  // namespace coord::runners
