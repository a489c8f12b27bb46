#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "agent/jobs/slot.hpp"
#include "agent/serve/preparer.hpp"

namespace coord::serve {

/// An agent's part in one run. It passes each message to the thread that it is for, and waits for none of
/// them.
class Run {
 public:
  Run(const AgentContext& agent_context, std::unique_ptr<devices::Monitor> monitor);
  /// Stops all work, and waits until its processes are gone.
  ~Run();

  /// Takes anything but `End`.
  void on_message(msg::ToAgent message);
  /// What there is to tell the coordinator.
  std::vector<msg::ToCoordinator> take_messages();
  /// This is readable when `take_messages` has something to do.
  int fd() const { return outbox_.fd(); }
  /// Begins to stop all work, without waiting. Nothing more is said to the coordinator.
  void stop();
  /// Stops all work, waits for that, and returns what the workers had still to say.
  std::vector<msg::ToCoordinator> finish();

 private:
  void route(msg::ToAgent message);
  void post(int slot, msg::ToAgent message);

  const AgentContext agent_context_;
  jobs::Outbox outbox_;
  std::unique_ptr<devices::Monitor> monitor_;
  Preparer preparer_;
  const jobs::RunContext* context_ = nullptr;
  std::vector<msg::ToAgent> early_;  ///< For the slots, once there is a context.
  std::vector<msg::ToCoordinator> answers_;
  std::map<int, std::unique_ptr<jobs::Slot>> slots_;
  std::unordered_map<AttemptId, int> slot_of_;
};

}  // namespace coord::serve
