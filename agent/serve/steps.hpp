#pragma once

#include <optional>
#include <string_view>

#include "agent/jobs/attempt_poller.hpp"
#include "agent/jobs/contexts.hpp"

namespace coord::serve {

/// Runs what precedes a run's jobs on this machine. A daemon that a step starts lives as long as this object.
/// Each call gives the reason if the machine cannot serve the run, and throws an `Error` if the agent fails.
class Steps {
 public:
  Steps(const jobs::RunContext& run, jobs::Inbox& inbox);

  std::optional<msg::Unfit> prepare();
  /// Gathers the facts, and runs the checks.
  std::optional<msg::Unfit> check();
  const Facts& facts() const { return facts_; }

 private:
  void gather_facts();
  std::optional<runners::PythonFacts> probe_python(const jobs::JobContext& job_context);
  bool applies(const Step& step) const;
  std::optional<msg::Unfit> run_with_retries(const Step& step, std::string_view kind);
  std::optional<msg::Unfit> run_once(const Step& step);
  Lease lease_of(int gpus) const;

  const jobs::RunContext& run_;
  jobs::Inbox& inbox_;
  jobs::SlotContext slot_context_;
  process::Supervisor supervisor_;
  Facts facts_;
  bool has_coverage_ = false;
};

}  // namespace coord::serve
