#pragma once

#include <thread>

#include "agent/jobs/attempt.hpp"

namespace coord::jobs {

/// Room for one worker: a thread that works through its inbox, with its supervisor and warm servers.
class Slot {
 public:
  /// Throws if the system has no thread or descriptor to spare.
  Slot(const RunContext& run, int number);
  /// Stops what runs, and waits until all of the slot's processes are gone.
  ~Slot();

  /// Takes `Warm`, `List`, `Assign` and the notes about an attempt.
  Inbox& inbox() { return inbox_; }

 private:
  void serve();
  void warm(const SlotResources& resources, const Lease& lease);
  void carry_out(const SlotResources& resources, const msg::Assign& assign);

  const RunContext& run_;
  int number_;
  Lease warm_lease_;
  bool stuck_ = false;
  Inbox inbox_;
  std::thread thread_;
};

}  // namespace coord::jobs
