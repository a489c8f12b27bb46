#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "common/model/messages.hpp"

namespace coord::schedule {

/// What the jobs of a modelled run really do. The scheduler knows none of it beforehand.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Seconds startup(const msg::Assign& attempt) = 0;
  virtual std::vector<TestCase> collect(const msg::Assign& attempt) = 0;
  virtual Result run(const msg::Assign& attempt, const std::string& id) = 0;
};

/// An agent on a simulated clock, for forecasts. It follows the protocol and runs nothing.
class ModelAgent {
 public:
  using Send = std::function<void(msg::ToCoordinator)>;

  ModelAgent(Workload& workload, Send send) : workload_(workload), send_(std::move(send)) {}

  /// For the messages about attempts.
  void receive(const msg::ToAgent& message, Seconds now);
  /// Does what is due.
  void advance(Seconds now);
  Seconds wake_at() const;

 private:
  enum class Phase { starting, waiting, testing };
  struct Worker {
    msg::Assign attempt;
    Phase phase = Phase::starting;
    Seconds due = never;
    std::uint32_t position = 0;
    bool asks = false;  ///< For more, before its last test.
    Result result;
  };
  /// Its first worker runs, and the others were sent ahead.
  using Slot = std::deque<Worker>;

  Slot* slot_running(AttemptId attempt);
  void withdraw(AttemptId attempt, bool even_if_started, Seconds now);
  void release(const msg::Release& request);
  void start(Slot& slot, Seconds now);
  void collect(Slot& slot, Seconds now);
  void begin_test(Slot& slot, Seconds now);
  void end_test(Slot& slot, Seconds now);
  void finish(Slot& slot, msg::Ending ending, Seconds now);

  Workload& workload_;
  Send send_;
  std::map<int, Slot> slots_;
};

}  // namespace coord::schedule
