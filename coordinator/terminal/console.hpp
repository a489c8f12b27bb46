#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "coordinator/record/run_record.hpp"
#include "coordinator/terminal/settings.hpp"
#include "coordinator/terminal/summary.hpp"

namespace coord::terminal {

/// What a run shows on standard output: lines that stay and, on a terminal, a live view below them.
/// Times count from the run's start. Once the output is closed, all of this does nothing.
class Console {
 public:
  explicit Console(const TerminalOptions& options);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// For `RunSetup::keep_all_output`.
  bool wants_all_output() const;
  /// For `RunSetup::live_output`.
  bool wants_live_output() const;

  /// Call it just before `run` applies `event`. What it prints waits for the next `tick`.
  void show(const RunRecord& run, const Event& event);
  /// Bytes of an attempt's log, which are printed with `--show-output live`.
  void show_output(const RunRecord& run, AttemptId attempt, std::string_view bytes);
  /// Prints lines at once, even with `-q`.
  void say(std::string_view text);

  /// Call it after each batch of events. Returns the time, on the clock of `now`, by which it wants to be
  /// called again; that may be `never`. `remaining` forecasts the time left, or gives `never` if it cannot.
  Seconds tick(const RunRecord& run, Seconds now, const std::function<Seconds()>& remaining);
  /// For SIGWINCH. The next `tick` redraws.
  void resized();

  /// For SIGUSR1: prints what is running, and why the rest waits.
  void show_status(const RunRecord& run, Seconds now, const Strings& why_waiting);
  /// For a run that has ended. Its last lines say where the reports are.
  void summary(const RunRecord& run, Reports reports = Reports::written);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace coord::terminal
