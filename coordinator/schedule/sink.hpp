#pragma once

#include "common/model/messages.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::schedule {

/// Carries the scheduler's decisions outward. Its owner has the sockets, the journal and the clock.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Must apply the event to the run's record before it returns: the scheduler reads its facts there.
  virtual void emit(Event event) = 0;
  virtual void assign(NodeId node, JobId job, msg::Assign assignment) = 0;
  virtual void send(NodeId node, msg::ToAgent message) = 0;
};

}  // namespace coord::schedule
