#include "agent/runners/catch2/session.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/glob.hpp"
#include "common/model/catch2_names.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

/// It is open for writing too, so that it does not count as closed before the program has opened it.
Fd open_new_fifo(const fs::path& path) {
  ::unlink(path.c_str());
  Fd fifo(::mkfifo(path.c_str(), 0600) == 0 ? ::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1);
  if (!fifo) throw Error("cannot make the pipe {}: {}", path.string(), errno_text());
  return fifo;
}

}  // namespace

Catch2Session::Catch2Session(const Catch2Command& command, const std::vector<Catch2Case>& cases,
                             TestList& tests)
    : tests_(tests), report_pipe_(open_new_fifo(command.report_file())) {
  Strings names;
  for (const std::size_t position : tests.next_batch()) {
    const Catch2Case& test = cases[*tests.test_at(position)];
    unreported_.emplace(test, position);
    asked_names_.insert(to_lower(test.key()));
    names.push_back(test.name);
  }
  ChildOptions options = command.running(names.size() < cases.size() ? std::optional(names) : std::nullopt);
  options.fds = {{STDOUT_FILENO, output_pipe_.writer.get()}, {STDERR_FILENO, output_pipe_.writer.get()}};
  set_nonblocking(output_pipe_.reader.get());
  child_.emplace(options);
}

std::optional<ExitStatus> Catch2Session::run() {
  constexpr int exit_check_ms = 100;
  for (;;) {
    // A process that it left behind may keep the pipes open, so its own exit counts as the end.
    const std::optional<ExitStatus> status = child_->wait(Seconds::zero());
    const bool has_reported = read();
    // A second end of the report is that of a forked process, and must not explain the exit status.
    while (auto news = is_over() ? std::nullopt : report_.next()) {
      std::visit([this](auto& chosen) { on(std::move(chosen)); }, *news);
      // The rest is no longer ours, and nothing but a signal can stop it.
      if (!tests_.goes_on() && !unreported_.empty()) return std::nullopt;
    }
    if (has_reported) continue;
    if (status) return on_exit(*status);
    std::array watched{pollfd{.fd = report_pipe_.get(), .events = POLLIN},
                       pollfd{.fd = output_pipe_.reader.get(), .events = POLLIN},
                       pollfd{.fd = child_->exit_fd(), .events = POLLIN}};
    ::poll(watched.data(), watched.size(), exit_check_ms);
  }
}

/// The output is read last, so that a test has all of its own when its end is seen. False if the report has
/// nothing new.
bool Catch2Session::read() {
  std::string reported;
  read_some(report_pipe_.get(), reported);
  report_.feed(reported);
  std::string printed;
  read_some(output_pipe_.reader.get(), printed);
  write_all(STDOUT_FILENO, printed);
  tests_.add_output(printed);
  output_ += printed;
  if (output_.size() > 4 * limits::result_text_bytes)
    output_ = head_and_tail(output_, limits::result_text_bytes);
  return !reported.empty();
}

void Catch2Session::on(const catch2_news::TestBegan& began) {
  running_ = began.test;
  finished_ = false;
  const auto found = unreported_.lower_bound(running_);
  if (found != unreported_.end() && found->first == running_ && found->second == tests_.position())
    tests_.begin();
}

void Catch2Session::on(catch2_news::TestEnded ended) {
  Result& result = ended.result;
  // With the report elsewhere, nothing else puts these into the log.
  write_all(STDOUT_FILENO, result.out + result.err + result.text);
  result.out += std::exchange(output_, {});
  tests_.clear_output();
  const bool failed = is_red(result.outcome);
  saw_failure_ = saw_failure_ || failed;
  only_skips_ = only_skips_ && result.outcome == Outcome::skipped;
  if (const auto found = unreported_.lower_bound(running_);
      found != unreported_.end() && found->first == running_)
    return tests_.settle(unreported_.extract(found).mapped(), std::move(result));
  // One that the filter could not tell from ours has its own turn, or none.
  const auto was_asked = [name = to_lower(running_.key())](const std::string& asked) {
    return asked == name ||
           ((asked.starts_with('*') || asked.ends_with('*')) && wildcard_matches(asked, name));
  };
  if (failed && std::ranges::none_of(asked_names_, was_asked))
    tests_.report_on_file(blamed_on_file(catch2_escaped(running_.name), std::move(result)));
}

void Catch2Session::on(const catch2_news::Finished&) {
  finished_ = true;
  if (is_over() && !tests_.goes_on()) tests_.end_session();
}

std::optional<ExitStatus> Catch2Session::on_exit(ExitStatus status) {
  write_all(STDOUT_FILENO, report_.failures_so_far());
  if (!finished_) return status;
  Result unstarted = error_result(error_type::not_run, "the program listed this test, but did not run it");
  unstarted.text = output_;
  for (const auto& [test, position] : std::exchange(unreported_, {})) tests_.settle(position, unstarted);
  if (!tests_.goes_on()) tests_.end_session();
  return explains(status) ? std::nullopt : std::optional(status);
}

/// The code for a failure depends on the version.
bool Catch2Session::explains(ExitStatus status) const {
  constexpr int all_skipped = 4;
  return status.ok() || (status.code() && saw_failure_) || (status.code() == all_skipped && only_skips_);
}

}  // namespace coord::runners
