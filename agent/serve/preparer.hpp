#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "agent/serve/steps.hpp"
#include "common/tree/checkout.hpp"
#include "common/tree/receiver.hpp"

namespace coord::serve {

/// What an agent brings to every run.
struct AgentContext {
  devices::Machine& machine;
  Environment env;  ///< What workers inherit.
  std::optional<fs::path> workdir;
  std::string coordinator_host;  ///< Known once a run has begun.
};

/// A thread for all that is slow before the jobs: it takes `Sync`, `Blob`, `Begin`, `Verify` and `Examine`.
class Preparer {
 public:
  /// It wakes the reader of `outbox` when `context` is there.
  Preparer(const AgentContext& agent_context, devices::Monitor& monitor, jobs::Outbox& outbox);
  ~Preparer();

  /// Closing it interrupts a step.
  jobs::Inbox& inbox() { return inbox_; }
  /// Null until the prepare steps are done. It lives as long as this object.
  const jobs::RunContext* context() const { return published_; }

 private:
  void serve();
  msg::ToCoordinator begin(msg::Begin begin);
  msg::ToCoordinator verify(const msg::Verify& verify);
  /// How `folder` differs from the files of `verify`.
  std::optional<std::string> compare(const msg::Verify& verify, const fs::path& folder);
  msg::Examined examine(const msg::Examine& order);
  fs::path find_base(const RunSetup& setup);

  const AgentContext& agent_context_;
  devices::Monitor& monitor_;
  jobs::Outbox& outbox_;
  jobs::Inbox inbox_;
  std::optional<tree::Receiver> receiver_;
  tree::Period preparing_;   ///< What is written in it comes from the run's own steps.
  tree::Checkout checkout_;  ///< Between the fingerprint and the list.
  tree::CodeWatch code_;
  std::optional<TempFolder> scratch_;
  std::optional<jobs::RunContext> context_;
  std::optional<Steps> steps_;
  std::atomic<const jobs::RunContext*> published_ = nullptr;
  std::thread thread_;
};

}  // namespace coord::serve
