#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/child.hpp"

namespace coord::launch {

struct ProcessOptions {
  Strings command;
  std::string input;  ///< Short. Its standard input stays open afterwards.
  /// For a program that may not notice the end of its input: it gets SIGTERM if this process dies.
  bool guarded = false;
  Strings unset;  ///< Variables that it does not inherit.
};

/// An agent, ssh or srun, whose output is read line by line.
class Process {
 public:
  explicit Process(const ProcessOptions& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void add_descriptors(std::vector<int>& descriptors) const;

  struct Progress {
    Strings lines;                     ///< Not empty, and safe to print.
    std::optional<ExitStatus> status;  ///< Comes once, with the last lines.
  };
  /// Does not wait for the process.
  Progress take_progress();

  void close_input() { input_.writer.close(); }
  Child& child() { return child_; }

 private:
  ChildOptions child_options(const ProcessOptions& options);
  void read_output();
  Strings take_lines();

  Pipe input_;
  Pipe output_;
  std::optional<Pipe> lifeline_;
  Child child_;
  std::string unread_;
  bool ended_ = false;
};

}  // namespace coord::launch
