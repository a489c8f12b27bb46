#include "agent/runners/gtest_program.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::runners {

GtestCommand::GtestCommand(Strings command, const Strings& args) : words_(std::move(command)) {
  words_.insert(words_.end(), args.begin(), args.end());
  // Older versions refuse these flags, so they cannot be overridden as the others are.
  std::erase_if(words_, [](const std::string& word) {
    return word.starts_with("--gtest_brief") || word.starts_with("--gtest_fail_fast");
  });
}

bool GtestCommand::runs_disabled_tests() const {
  const std::string flag = "--gtest_also_run_disabled_tests";
  bool runs = env_value("GTEST_ALSO_RUN_DISABLED_TESTS").value_or("0") != "0";
  for (const std::string& word : words_) {
    if (word.starts_with(flag)) runs = word == flag || !contains("0fF", word.substr(flag.size() + 1, 1));
  }
  return runs;
}

ChildOptions GtestCommand::listing() const { return with({"--gtest_list_tests"}); }

ChildOptions GtestCommand::running(const std::vector<const GtestCase*>& tests,
                                   const fs::path& flag_file) const {
  Strings patterns;
  for (const GtestCase* test : tests) {
    patterns.push_back(replace_all(replace_all(test->full_name(), ":", "?"), "-", "?"));
  }
  write_file(flag_file, "--gtest_filter=" + join(patterns, ":") + "\n");
  return with({"--gtest_flagfile=" + flag_file.string(), "--gtest_repeat=1", "--gtest_shuffle=0",
               "--gtest_color=no"});
}

ChildOptions GtestCommand::with(const Strings& flags) const {
  ChildOptions options{.command = words_, .env = own_environment(), .session = Session::shared};
  options.command.insert(options.command.end(), flags.begin(), flags.end());
  for (const char* name : {"GTEST_BRIEF", "GTEST_FAIL_FAST", "GTEST_SHARD_INDEX", "GTEST_TOTAL_SHARDS"}) {
    options.env->erase(name);
  }
  return options;
}

PacedProgram::PacedProgram(ChildOptions options) {
  // In packet mode each write takes a page of its own, and this pipe has one page. On a kernel that grants
  // neither, the program may start a test that it is then not credited with.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_DIRECT) != 0 && ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot create a pipe: {}", errno_text());
  }
  output_ = Fd(ends[0]);
  const Fd writer(ends[1]);
  ::fcntl(output_.get(), F_SETPIPE_SZ, 1);
  options.fds = {{STDOUT_FILENO, writer.get()}, {STDERR_FILENO, writer.get()}};
  child_.emplace(options);
}

std::optional<std::string> PacedProgram::next_output() {
  if (!held_.empty())
    ensure(::read(output_.get(), held_.data(), held_.size()) > 0, "a held write can be read");
  held_.clear();
  if (!await_output()) return std::nullopt;
  constexpr std::size_t largest_page = 64U << 10U;
  if (::tee(output_.get(), copy_.writer.get(), largest_page, 0) > 0) {
    read_some(copy_.reader.get(), held_);
    return held_;
  }
  std::string bytes;
  return read_some(output_.get(), bytes) == ReadStatus::data ? std::optional(bytes) : std::nullopt;
}

/// A process that it left behind may keep the pipe open, so its own exit counts as the end.
bool PacedProgram::await_output() {
  constexpr int exit_check_ms = 100;
  for (bool exited = false;; exited = child_->wait(Seconds::zero()).has_value()) {
    std::array watched{pollfd{.fd = output_.get(), .events = POLLIN},
                       pollfd{.fd = child_->exit_fd(), .events = POLLIN}};
    ::poll(watched.data(), watched.size(), exited ? 0 : exit_check_ms);
    if (watched[0].revents != 0) return true;
    if (exited) return false;
  }
}

}  // namespace coord::runners
