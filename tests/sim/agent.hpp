#pragma once

#include <optional>
#include <vector>

#include "common/wire/run_chooser.hpp"
#include "tests/sim/checks.hpp"
#include "tests/sim/network.hpp"
#include "tests/sim/worker.hpp"

namespace coord::sim {

/// One life of an agent's process: the real link, around slots that take their work in turn.
class Agent : private Machine {
 public:
  Agent(const Story& story, Random& random, Passes& passes, std::size_t machine, int life, Seconds now);

  void receive(Datagram datagram, Seconds now);
  /// Throws an `Error` if it is made to start what it must not.
  void advance(Network& network, Seconds now);
  Seconds wake_at() const;
  void drain();
  bool has_drained() const { return draining_ && !link_client_.session_line(); }

 private:
  struct Slot {
    std::optional<Worker> worker;
    std::vector<msg::Assign> waiting;
  };

  void send(msg::ToCoordinator message) override;
  void reset_gpus() override;
  const char* gpu_fault(const Lease& lease) const override;
  bool lacks_memory(const Lease& lease) const override;

  void connect(const Network& network);
  void handle(std::vector<wire::LinkEvent>& events);
  void on_message(msg::ToAgent& message);
  void withdraw(AttemptId attempt, bool even_if_started);
  Worker* worker_of(AttemptId attempt);
  void advance_slot(Slot& slot);
  void tell_health(msg::Health health);
  void stop_workers();
  void start_afresh();

  const Story& story_;
  Random& random_;
  Passes& passes_;
  std::size_t machine_;
  const Offer& offer_;
  Seconds now_;
  wire::RunChooser link_client_;
  std::map<wire::LineId, int> listeners_;  ///< Whom each line is connected to.
  Seconds dial_at_{};
  bool draining_ = false;
  std::vector<Slot> slots_;
  bool in_run_ = false;
  Seconds gpus_back_at_ = never;  ///< Set while they are being reset.
  Seconds notices_sick_gpu_at_;
  bool knows_sick_gpu_ = false;
};

}  // namespace coord::sim
