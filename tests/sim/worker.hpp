#pragma once

#include <functional>
#include <optional>

#include "agent/jobs/attempt_state.hpp"
#include "tests/sim/story.hpp"

namespace coord::sim {

/// What a worker needs of the machine that it runs on.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual void send(msg::ToCoordinator message) = 0;
  virtual void reset_gpus() = 0;
  /// The `type` of failure that any test gets on this lease now, if any.
  virtual const char* gpu_fault(const Lease& lease) const = 0;
  /// Whether the workers on its GPU want more memory than that has.
  virtual bool lacks_memory(const Lease& lease) const = 0;
};

/// One attempt: a modelled process, watched by the agent's real `AttemptState`.
class Worker {
 public:
  Worker(const Story& story, Random& random, Machine& machine, msg::Assign assign, Seconds now);

  void select(Strings tests, Seconds now);
  void release(const msg::Release& request, Seconds now);
  void cancel(Seconds now);
  /// In a group, the lead waits for a word from every other node before it starts, and before it ends.
  void on_relay(const msg::Relay& relay);
  /// Does what is due.
  void advance(Seconds now);

  Seconds wake_at() const;
  /// Set once its process is gone.
  std::optional<msg::Ending> ending() const { return awaited_ > 0 ? std::nullopt : ending_; }
  const msg::Assign& assign() const { return assign_; }

 private:
  enum class Step { import, awaiting_tests, awaiting_more, test, exit };

  void advance_process(Seconds now);
  void import(Seconds now);
  void fix_list(Seconds now);
  void begin_test(Seconds now);
  void end_test(Seconds now);
  void end_session(Seconds now);
  void end_command(Seconds now);
  void die(int signal, Seconds now);
  std::uint32_t await_teardown() const;
  /// Nothing if the test ends its process.
  std::optional<Result> result_of(std::size_t index, Seconds now);
  void apply_effects(Seconds now);

  const Story& story_;
  Random& random_;
  Machine& machine_;
  msg::Assign assign_;
  const StoryFile& file_;
  jobs::AttemptState state_;

  Step step_ = Step::import;
  Seconds due_;
  std::uint32_t position_ = 0;
  std::uint32_t tokens_ = 0;
  bool has_next_ = false;
  std::optional<std::size_t> previous_;  ///< The test that it ran last.
  ExitStatus status_{0};
  std::optional<msg::Ending> ending_;
  int awaited_ = 0;  ///< Words from other nodes.
};

}  // namespace coord::sim
