#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/serve/run.hpp"
#include "common/base/error.hpp"
#include "common/base/signals.hpp"
#include "common/wire/agent_link.hpp"

namespace coord::serve {

struct AgentOptions {
  std::string name;
  bool once = false;       ///< End after one run.
  bool until_eof = false;  ///< End when standard input closes.
  bool quiet = false;
  Seconds give_up_at = never;  ///< Unless a run has taken it by then.
  bool ends_with_terminal = false;
};

/// The main loop of `coord-agent`. It owns the link, and never waits for anything else while a run lasts.
class Agent {
 public:
  /// SIGHUP drains it, and any other signal of `signals` ends it.
  Agent(AgentOptions options, const AgentContext& agent_context, wire::AgentLink& link, SignalPipe& signals)
      : options_(std::move(options)), agent_context_(agent_context), link_(link), signals_(signals) {}

  ExitCode serve();
  /// Whether it has ended because it was asked to finish its jobs and start again.
  bool has_drained() const { return draining_; }

 private:
  void step();
  void on_signal(int signal);
  void on_message(msg::ToAgent message);
  std::unique_ptr<devices::Monitor> take_monitor();
  void on_end(const msg::End& end);
  void on_trouble(const std::string& reason);
  void forward(const std::vector<msg::ToCoordinator>& messages);
  void end_run();
  void open_session();
  void leave(const std::string& reason);
  bool congested() const;
  void say(std::string_view text) const;

  AgentOptions options_;
  const AgentContext& agent_context_;
  wire::AgentLink& link_;
  SignalPipe& signals_;
  std::unique_ptr<devices::Monitor> first_monitor_;  ///< Until the first run takes it.
  std::optional<Run> run_;
  std::map<int, std::string> stuck_devices_;
  std::string last_trouble_;
  bool draining_ = false;
  std::optional<ExitCode> exit_;
};

bool has_terminal();

/// One line on standard error.
void complain(std::string_view text);

}  // namespace coord::serve
