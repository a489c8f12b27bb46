#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "agent/jobs/attempt_poller.hpp"
#include "agent/jobs/contexts.hpp"
#include "agent/jobs/escalation.hpp"
#include "agent/jobs/ranks/rank_protocol.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::jobs::ranks {

/// An attempt's processes on one node: the wrapper, and the workers that it starts. A wrapper need not pass
/// descriptors on, so each worker connects to a socket in the job's folder.
class LocalRanks {
 public:
  /// The last word of a rank's command.
  static fs::path socket_in(const fs::path& folder) { return folder / "ranks"; }

  /// Starts `command`. That of a job which does not collect has no ranks, and keeps to its own time limit.
  /// Throws an `Error` if it cannot be started.
  LocalRanks(AttemptPoller& poller, const SlotContext& slot_context, const msg::Assign& assign,
             const JobContext& job_context, Strings command, runners::WorkerRequest request);

  /// Returns when anything has happened, and at `deadline` at the latest.
  void wait(Seconds deadline);
  void obey(const Order& order);
  std::vector<News> take_news() { return std::exchange(news_, {}); }

  /// Whether the wrapper has ended, or will not.
  bool is_over() const { return status_ || (escalation_ && escalation_->exhausted()); }
  /// Whether the wrapper has ended well and by itself, so that whatever still runs is a leak.
  bool ended_well() const { return !stopped_ && status_ && status_->ok(); }
  /// Once it is over and its processes are swept: reads what is left, and adds `Ended` to the news.
  void finish();

 private:
  struct Rank {
    pid_t pid = 0;
    fs::path folder;
    std::string source;  ///< The name of its log.
    Fd channel;
    std::string unsent;
    runners::LineBuffer lines;
    Fd log_pipe;
    BoundedLog log;
    std::optional<RankEvidence> at_stop;
  };

  void accept_rank(Fd channel);
  static void write(Rank& rank, std::string_view line);
  bool read_channel(std::uint32_t place);
  bool read_log(Rank& rank);
  void stop(bool with_stacks);
  void advance_stop();
  static RankEvidence evidence_of(const Rank& rank);
  std::vector<msg::Reported> command_reports() const;

  AttemptPoller& poller_;
  const SlotContext& slot_context_;
  const msg::Assign& assign_;
  const JobContext& job_context_;
  runners::WorkerRequest request_;
  Fd listener_;
  Seconds started_;
  Seconds ends_by_ = never;
  pid_t pid_ = 0;
  std::deque<Rank> ranks_;
  std::optional<ExitStatus> status_;
  bool stopped_ = false;
  bool timed_out_ = false;
  Seconds stacks_due_ = never;  ///< Set while the ranks write them.
  std::uintmax_t stack_bytes_ = 0;
  Seconds next_look_ = never;
  std::optional<Escalation> escalation_;
  std::vector<News> news_;
};

}  // namespace coord::jobs::ranks
