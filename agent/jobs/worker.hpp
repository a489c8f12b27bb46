#pragma once

#include <optional>
#include <string>

#include "agent/jobs/attempt_poller.hpp"
#include "agent/jobs/attempt_state.hpp"
#include "agent/jobs/servers.hpp"

namespace coord::jobs {

/// The first argument that makes `coord-agent` call `runners::native_worker_main`.
inline constexpr const char* native_role = "--as-native-worker";

/// One process that speaks the worker protocol, whether it was forked by a server or started cold.
class Worker {
 public:
  /// Throws an `Error` if it cannot be started.
  Worker(AttemptPoller& poller, const RunContext& run, Servers& servers, const Launch& launch,
         const JobContext& job_context, const runners::WorkerRequest& request);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Queues a line. The worker may not be reading yet.
  void write(std::string_view line);
  /// Returns when anything has happened, and at `deadline` at the latest.
  void wait(Seconds deadline);
  /// The next event that has arrived. Throws an `Error` if it breaks the protocol, and then reads no more.
  std::optional<runners::WorkerEvent> next_event();
  /// Reads more of what a worker that has ended left unread. False if there is none.
  bool read_channel();

  void signal(int number);
  std::uint32_t take_tokens(const TakeTokens& wanted);
  /// Gives up on a worker that has not ended, so that the next sweep takes it and its server.
  void abandon();

  std::optional<ExitStatus> status() const { return status_; }
  /// How long it waited for its server to come up and to make stages.
  Seconds warmup() const { return warmup_; }
  /// Its stacks and its last output.
  ExitEvidence evidence() const;

 private:
  void flush();
  void read_server();
  void on_server_event(const runners::ServerEvent& event);
  ExitEvidence read_test_output() const;

  AttemptPoller& poller_;
  fs::path folder_;
  bool is_python_;
  Seconds started_;
  Seconds warmup_{};
  Server* server_ = nullptr;
  pid_t pid_ = 0;  ///< 0 until a server has forked it.
  bool server_signalled_ = false;
  Fd channel_;
  Fd tokens_;
  std::string unsent_;
  runners::LineBuffer lines_;
  std::optional<ExitStatus> status_;
  std::optional<ExitEvidence> output_at_timeout_;
};

}  // namespace coord::jobs
