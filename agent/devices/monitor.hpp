#pragma once

#include <condition_variable>
#include <thread>

#include "agent/devices/proof.hpp"
#include "agent/devices/reset_listener.hpp"

namespace coord::devices {

/// A thread that proves the machine's GPUs for one run, and then keeps the coordinator's picture of them
/// true: it proves a GPU again after a reset, and notices when an occupied one is free. It starts at once, so
/// that the proof is done in the shadow of all else that comes before the first job.
class Monitor {
 public:
  using Send = std::function<void(msg::ToCoordinator)>;

  /// `env` is what workers inherit. A machine has one monitor at a time.
  Monitor(Machine& machine, Environment env);
  ~Monitor();

  /// The run begins. Call it from a thread that outlasts the run. Nothing is sent until a GPU is wanted.
  void begin_run(Send send);
  /// Ends the probes and wakes those who wait, without waiting itself.
  void stop();

  /// Call it before a GPU is used. When it returns, the coordinator has been told what the proof found. False
  /// if no GPU may be used, because of that or because of `stop`.
  bool await_proof();
  bool is_proving();
  /// The latest of each GPU that has been tried.
  Proofs proofs();
  const Prover& prover() const { return prover_; }
  /// Readable after `stop`.
  int stop_fd() const { return stop_.reader.get(); }
  Seconds age() const { return monotonic_now() - started_; }

 private:
  void serve();
  void prove_waiting_devices();
  /// Sends what the latest proofs mean for the run.
  void tell_of_proofs();
  void refuse(const std::string& reason);

  Machine& machine_;
  Environment env_;
  Seconds started_ = monotonic_now();
  Pipe stop_;
  Prover prover_;
  std::optional<ResetListener> resets_;
  Send send_;
  std::map<int, Seconds> next_try_;  ///< For a GPU that was busy.
  std::set<std::string> told_;
  bool is_connected_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Proofs proofs_;
  bool is_wanted_ = false;
  bool is_told_ = false;
  bool is_refused_ = false;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace coord::devices
