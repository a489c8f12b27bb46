#include "coordinator/terminal/console.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "coordinator/terminal/ci.hpp"
#include "coordinator/terminal/feed.hpp"
#include "coordinator/terminal/progress.hpp"

namespace coord::terminal {
namespace {

constexpr Seconds frame_gap{0.1};
constexpr Seconds idle_frame_gap{1};
constexpr Seconds forecast_gap{1};
constexpr Seconds shortest_line_gap{10};
constexpr Seconds longest_line_gap{60};

void append_step_summary(const std::string& path, const std::string& markdown) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), markdown))
    throw Error("cannot write the step summary {}: {}", path, errno_text());
}

}  // namespace

/// Asks for a forecast seldom, since that may be costly, and counts down in between.
class Forecast {
 public:
  /// One that is overdue says nothing.
  Seconds remaining(Seconds now) const { return end_ > now ? end_ - now : never; }

  void refresh(Seconds now, const std::function<Seconds()>& ask) {
    if (now < due_ || !ask) return;
    due_ = now + forecast_gap;
    end_ = now + ask();
  }

 private:
  Seconds due_{};
  Seconds end_ = never;
};

struct Console::State {
  explicit State(const Settings& chosen) : settings(chosen), feed(chosen) {}

  Moment moment(const RunRecord& run, Seconds now) const {
    return {run, activity, now, forecast.remaining(now)};
  }
  void print(std::string lines) { screen.print(without_commands(settings.ci, std::move(lines))); }

  Seconds tick_terminal(const RunRecord& run, Seconds now, const std::function<Seconds()>& remaining) {
    const Seconds due = drawn_at + (changed ? frame_gap : idle_frame_gap);
    if (now < due) return due;
    drawn_at = now;
    changed = false;
    if (screen.can_draw()) {
      if (run.planned) forecast.refresh(now, remaining);
      screen.draw(live_view(moment(run, now), screen.size(), settings.style));
    } else {
      screen.draw();
    }
    return now + idle_frame_gap;
  }

  /// Progress lines come ever less often, so that a run of hours does not drown in them.
  Seconds tick_log(const RunRecord& run, Seconds now, const std::function<Seconds()>& remaining) {
    if (!line_due) line_due = settings.quiet() ? never : now + shortest_line_gap;
    if (now >= *line_due) {
      line_due = now + std::clamp(now / 4, shortest_line_gap, longest_line_gap);
      if (run.planned) forecast.refresh(now, remaining);
      print(progress_line(moment(run, now), settings.style));
    }
    screen.draw();
    return *line_due;
  }

  void tell_github(const RunRecord& run, const analysis::Findings& findings) {
    screen.print(annotations(run, findings, env_value("GITHUB_WORKSPACE").value_or(run.started.cwd)));
    const auto path = env_value("GITHUB_STEP_SUMMARY");
    if (!path) return;
    try {
      append_step_summary(*path, step_summary(trim(verdict_line(run, {})), summary_text(run, findings, {})));
    } catch (const Error& error) {
      print(tagged(settings.style, Tone::doubtful, "WARNING", one_line(error.what())));
    }
  }

  Settings settings;
  Feed feed;
  Activity activity;
  Forecast forecast;
  Screen screen{STDOUT_FILENO};
  Seconds drawn_at = -never;
  bool changed = false;
  std::optional<Seconds> line_due;
};

Console::Console(const TerminalOptions& options)
    : state_(std::make_unique<State>(settings_from(
          options, own_environment(), ::isatty(STDOUT_FILENO) != 0 ? Target::terminal : Target::file))) {}

Console::~Console() = default;

bool Console::wants_all_output() const { return state_->settings.output == ShowOutput::all; }
bool Console::wants_live_output() const { return state_->settings.output == ShowOutput::live; }

void Console::show(const RunRecord& run, const Event& event) {
  state_->changed = true;
  state_->activity.apply(event);
  state_->screen.print(state_->feed.on_event(run, event));
}

void Console::show_output(const RunRecord& run, AttemptId attempt, std::string_view bytes) {
  if (!wants_live_output()) return;
  state_->changed = true;
  state_->screen.print(state_->feed.on_output(run, attempt, bytes));
}

void Console::say(std::string_view text) {
  state_->changed = true;
  state_->print(printable(text) + (text.ends_with('\n') ? "" : "\n"));
  state_->screen.draw();
}

Seconds Console::tick(const RunRecord& run, Seconds now, const std::function<Seconds()>& remaining) {
  const bool live = state_->settings.live_view && !state_->settings.quiet();
  return live ? state_->tick_terminal(run, now, remaining) : state_->tick_log(run, now, remaining);
}

void Console::resized() { state_->drawn_at = -never; }

void Console::show_status(const RunRecord& run, Seconds now, const Strings& why_waiting) {
  state_->changed = true;
  state_->print(status_text(state_->moment(run, now), why_waiting, state_->settings.style));
  state_->screen.draw();
}

void Console::summary(const RunRecord& run, Reports reports) {
  ensure(run.ended.has_value(), "only an ended run has a summary");
  const analysis::Findings findings = analysis::findings_of(run);
  state_->screen.print(state_->feed.finish(run));
  if (state_->settings.ci == Ci::github) state_->tell_github(run, findings);
  state_->print(summary_text(run, findings, state_->settings, reports));
  state_->screen.close_view();
}

}  // namespace coord::terminal
