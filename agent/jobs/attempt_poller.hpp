#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <poll.h>

#include "agent/devices/device_use.hpp"
#include "agent/jobs/bounded_log.hpp"
#include "agent/jobs/message_queues.hpp"
#include "agent/process/process_meter.hpp"
#include "agent/process/supervisor.hpp"
#include "agent/runners/command_runner.hpp"
#include "common/base/files.hpp"

namespace coord::jobs {

/// The one place where a working thread waits. Whatever it waits for, this keeps the log flowing, takes the
/// coordinator's notes and the supervisor's news, and watches the devices. It lasts for one attempt or step.
class AttemptPoller {
 public:
  /// The log goes to the coordinator only if there is an `attempt`.
  AttemptPoller(process::Supervisor& supervisor, Inbox& inbox, Outbox& outbox,
                std::optional<AttemptId> attempt = std::nullopt);

  /// It stands still while the outbox is full: a slow link is no reason for a test to time out.
  Seconds now() const { return monotonic_now() - stalled_; }

  /// Returns when anything has happened, and at `deadline` at the latest. Sets the `revents` of `others`.
  void wait(Seconds deadline, std::span<pollfd> others = {});
  /// Returns early only if it is cancelled.
  void pause(Seconds time);

  /// Runs a command to its end, which is forced after `timeout` or on a cancel. Throws an `Error` if it
  /// cannot start. Unless `spawn` says otherwise, its output goes to the log.
  runners::CommandEnd run(process::Spawn spawn, Seconds timeout);

  /// After `run`: waits until the command's children have closed the log too, which nothing can write to
  /// from then on. False if the command's time runs out first, or on a cancel.
  bool wait_for_end_of_log();

  /// It gets all output from now on, and may answer with the time that the running command has left.
  using Tap = std::function<std::optional<Seconds>(std::string_view)>;
  void tap(Tap reader) { tap_ = std::move(reader); }

  void send(msg::ToCoordinator message);
  /// `source` is as in `msg::Output`. Without one, the bytes count as the log's.
  void send_output(std::string_view bytes, const std::string& source = "");
  /// Gives the log a `source`, so that it can be told from those of the attempt's other nodes.
  void name_log(std::string source) { log_source_ = std::move(source); }
  /// `device_use` is sampled from now on, and after each red result.
  void watch(devices::DeviceUse* device_use);
  void sample_devices();
  /// This process is sampled with the devices from now on, if it is not 0.
  void watch_process(pid_t pid) { process_ = pid; }
  const process::ProcessMeter& meter() const { return meter_; }
  /// From now on, a red result that the machine may have caused is sent behind an `Unfit`, and never counts.
  void watch_node(fs::path scratch) { scratch_ = std::move(scratch); }

  bool cancelled() const { return cancelled_; }
  /// The `Select`s, `Release`s and `Relay`s that have come.
  std::vector<msg::ToAgent> take_notes() { return std::exchange(notes_, {}); }

  process::Supervisor& supervisor() const { return supervisor_; }
  int log_fd() const { return pipe_.writer.get(); }
  const BoundedLog& log() const { return log_; }
  /// Reads what is in the pipe now. It never waits for its end, since a daemon may hold it open.
  void drain_log();
  /// Sends the tail.
  void finish_log();

 private:
  void restart_measuring();
  bool read_log();
  void read_inbox();

  process::Supervisor& supervisor_;
  Inbox& inbox_;
  Outbox& outbox_;
  std::optional<AttemptId> attempt_;
  Pipe pipe_;
  BoundedLog log_;
  std::string log_source_;
  Tap tap_;
  Seconds command_deadline_ = never;
  devices::DeviceUse* device_use_ = nullptr;
  Seconds next_sample_ = never;
  Seconds sampled_since_{};
  pid_t process_ = 0;
  process::ProcessMeter meter_;
  std::optional<fs::path> scratch_;
  Seconds stalled_{};
  std::vector<msg::ToAgent> notes_;
  bool cancelled_;
};

}  // namespace coord::jobs
