#pragma once

#include <map>
#include <set>

#include "coordinator/schedule/outcome_recorder.hpp"

namespace coord::schedule {

/// Finishes the journal of a coordinator that died. Its agents went on for a while, and kept what it had not
/// acknowledged. The outcome recorder judges that as it would have, and a scheduler then starts from the
/// record.
class Adoption {
 public:
  Adoption(const RunRecord& run, Sink& sink, int repeat, Seconds now);

  /// The nodes of the earlier coordinator that may have more to say.
  const std::set<NodeId>& awaited() const { return awaited_; }

  /// Its agent starts to hand over, perhaps for the second time.
  void begin_node(NodeId node);
  /// Takes what an agent had sent as `node`. That may repeat what the journal has.
  void on_message(NodeId node, msg::ToCoordinator message, Seconds now);
  /// Whether the attempt's output is wanted. If so, it is in the record afterwards.
  bool takes_output(NodeId node, AttemptId attempt, Seconds now) {
    return find(node, attempt, now) != nullptr;
  }
  /// Nothing more will come from this node.
  void end_node(NodeId node, Seconds now);

 private:
  struct Open {
    Attempt attempt;
    std::size_t reports_to_skip = 0;  ///< An agent hands over all of an attempt's reports.
  };

  Open* find(NodeId node, AttemptId id, Seconds now);
  void on_test_ended(Attempt& attempt, msg::TestEnded ended, Seconds now);
  void on_gpu_failed(NodeId node, int device, Seconds now);
  void close(AttemptId id, AttemptEnd how, Usage usage, Seconds now);

  const RunRecord& run_;
  Sink& sink_;
  OutcomeRecorder recorder_;
  std::map<AttemptId, Open> open_;
  std::set<NodeId> awaited_;
};

}  // namespace coord::schedule
