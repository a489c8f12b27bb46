#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/launch/launcher.hpp"
#include "coordinator/launch/process.hpp"

namespace coord::launch {

/// One process that stands for one or more agents, and turns what it prints into news.
class Starter {
 public:
  explicit Starter(const ProcessOptions& options) : process_(options) {}
  Starter(const Starter&) = delete;
  Starter& operator=(const Starter&) = delete;
  virtual ~Starter() = default;

  Process& process() { return process_; }
  void take_events(std::vector<LaunchEvent>& news);

  virtual int agents_left() const = 0;
  virtual bool queueing() const { return false; }
  /// How long it may take to end once its input is closed.
  virtual Seconds grace() const = 0;

 private:
  virtual void on_line(const std::string& line, std::vector<LaunchEvent>& news) = 0;
  virtual void on_exit(ExitStatus status, std::vector<LaunchEvent>& news) = 0;

  Process process_;
};

using Starters = std::vector<std::unique_ptr<Starter>>;

/// A launcher whose agents end when the input of a process here closes.
class ProcessLauncher : public Launcher {
 public:
  explicit ProcessLauncher(Starters starters) : starters_(std::move(starters)) {}
  ~ProcessLauncher() override;

  std::vector<int> descriptors() const override;
  std::vector<LaunchEvent> take_events() override;
  bool queueing() const override;
  std::optional<int> agents_left() const override;

 protected:
  template <class Type, class... Arguments>
  Type& start(Arguments&&... arguments) {
    return static_cast<Type&>(
        *starters_.emplace_back(std::make_unique<Type>(std::forward<Arguments>(arguments)...)));
  }

 private:
  Starters starters_;
};

/// What is the same for all the agents of a run.
struct AgentStart {
  Strings options;
  std::string key;                       ///< For its standard input.
  std::vector<wire::Address> addresses;  ///< Those in `options`.
  wire::Address listening;
};

Starters start_plain(const AgentStart& order);
Starters start_local(const AgentStart& order, int nodes);
Starters start_ssh(const AgentStart& order, int nodes, const LaunchOptions& options);
std::unique_ptr<Launcher> start_slurm(const AgentStart& order, NodeCount nodes, const LaunchOptions& options);
std::unique_ptr<Launcher> start_kubernetes(const AgentStart& order, NodeCount nodes,
                                           const LaunchOptions& options);

/// The path of the `coord-agent` beside this program.
fs::path own_agent();

/// Words that start the agent on another machine, given its options after them.
Strings remote_agent(const LaunchOptions& options);

/// Throws an `Error` unless `program` is in PATH.
void require_program(const std::string& program, std::string_view launcher);

/// An agent's line without the program's name in front.
std::string_view without_program_name(std::string_view line);

}  // namespace coord::launch
