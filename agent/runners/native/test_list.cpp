#include "agent/runners/native/test_list.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::runners {

TestList::TestList(const WorkerRequest& request, TestProgram& program, std::vector<ListEntry> entries,
                   Send send)
    : request_(request),
      program_(program),
      entries_(std::move(entries)),
      send_(std::move(send)),
      output_file_(::open((fs::path(request.folder) / stdout_file).c_str(),
                          O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {}

ExitStatus TestList::run() {
  const auto count = static_cast<std::uint32_t>(entries_.size());
  if (request_.only_first && count > 1) entries_.resize(1);
  claimed_ = std::min<std::size_t>(entries_.size(), 1);
  if (entries_.size() > 1) ::eventfd_write(tokens_fd, entries_.size() - 1);
  send_(event::ListFixed{count});

  for (pass_settled(); goes_on(); pass_settled()) {
    in_doubt_ = reported_on_file_ = false;
    process_start_ = suite_start_ = position_;
    if (const auto death = program_.run_next(*this)) return *death;
    if (!may_start_again()) break;
  }
  end_session();
  return {};
}

std::vector<std::size_t> TestList::next_batch() const {
  std::vector<std::size_t> batch;
  for (std::size_t position = position_; position < entries_.size(); ++position) {
    if (!test_at(position)) continue;
    if (!batch.empty() && test_at(position) <= test_at(batch.back())) break;
    batch.push_back(position);
  }
  return batch;
}

void TestList::begin() {
  if (began_at_) return;
  eventfd_t token = 0;
  if (claimed_ < entries_.size() && ::eventfd_read(tokens_fd, &token) == 0) ++claimed_;
  began_at_ = monotonic_now();
  send_(event::TestBegan{static_cast<std::uint32_t>(position_), await_teardown()});
  // For a crash or a timeout, which cannot be foreseen.
  if (retry_needs_earlier_tests()) send_(event::SharedTeardown{static_cast<std::uint32_t>(position_)});
}

void TestList::settle(std::size_t position, Result result) {
  entries_[position] = {.settled = std::move(result)};
  pass_settled();
}

void TestList::report_on_file(Result failure) {
  if (!std::exchange(reported_on_file_, true))
    send_(event::Reported{file_case(request_.file), std::move(failure)});
}

void TestList::end_session() {
  if (!std::exchange(ended_, true)) send_(event::SessionEnded{poisoned_});
}

void TestList::add_output(std::string_view bytes) { write_all(output_file_.get(), bytes); }

void TestList::clear_output() {
  if (output_file_) ensure(::ftruncate(output_file_.get(), 0) == 0, "the worker's own file can be emptied");
}

bool TestList::end_counts() {
  if (in_doubt_ || request_.force_split) return in_doubt_;
  if (!has_end_check_) has_end_check_ = program_.end_check().has_value();
  return *has_end_check_;
}

bool TestList::tears_down_suites() {
  if (!tears_down_suites_) tears_down_suites_ = program_.may_tear_down_suites();
  return *tears_down_suites_;
}

/// Should the process die in this test. Only one that runs the earlier tests again makes up for what its end
/// would have said about them.
bool TestList::retry_needs_earlier_tests() { return request_.may_retry && position_ > 0 && end_counts(); }

/// After the list's last test the program goes on to its end, and the agent sees whether it gets there.
std::uint32_t TestList::await_teardown() {
  if (position_ == process_start_ || (position_ == claimed_ && !poisoned_)) return 0;
  if (end_counts()) return static_cast<std::uint32_t>(position_ - process_start_);
  return tears_down_suites() ? static_cast<std::uint32_t>(position_ - suite_start_) : 0;
}

void TestList::end(Result result) {
  result.duration = std::max(result.duration, monotonic_now() - *std::exchange(began_at_, std::nullopt));
  if (is_red(result.outcome)) {
    poisoned_ = std::ranges::any_of(request_.poison,
                                    [&](const std::string& sign) { return contains(result.text, sign); });
    if (poisoned_ && retry_needs_earlier_tests()) result.rerun = Rerun::behind_earlier;
  } else if (!request_.keep_all_output) {
    result.out.clear();
  }
  const auto position = static_cast<std::uint32_t>(position_++);
  send_(event::TestEnded{position, std::move(result), {}, await_teardown()});
}

void TestList::pass_settled() {
  while (goes_on() && !test_at(position_)) {
    begin();
    end(std::move(entries_[position_].settled));
  }
}

Result blamed_on_file(const std::string& test, Result failure) {
  failure.outcome = Outcome::error;
  failure.message.insert(0, test + " failed: ");
  return failure;
}

}  // namespace coord::runners
