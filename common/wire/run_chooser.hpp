#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/link_client.hpp"

namespace coord::wire {

/// Names one connection. A line that is dialled again gets a new one.
using LineId = int;

struct LineFrame {
  LineId line = 0;
  Frame frame;
};

/// An agent's side of the queue of runs, without the sockets: it keeps a line to every run that it hears of,
/// tells them all of itself, and offers its session to the first that wants it. It reads no clock.
class RunChooser {
 public:
  struct Line {
    std::size_t address = 0;  ///< Which of the agent's addresses has its host.
    int port = 0;
    Seconds dialled_at{};
    bool connected = false;
    std::string coordinator;        ///< Who has answered on it, since it was connected.
    Seconds asked_at = never;       ///< When the oldest presence without an answer was sent.
    Seconds told_at = -never;       ///< When the latest was sent.
    Seconds closed_at = -never;     ///< When it last ceased to be connected.
    std::optional<int> spare_port;  ///< Dialled as well, from a refusal of the key until it is connected.
  };

  /// `ports` has that of each of the agent's addresses. With `once`, the agent may be one that a run started.
  RunChooser(std::string agent, std::vector<int> ports, bool once)
      : client_(std::move(agent)), ports_(std::move(ports)), presence_{.once = once} {}

  /// Ends any session, and looks for a run.
  void open(const msg::Hello& hello, Seconds now);
  void send(const msg::ToCoordinator& message) { client_.send(message); }
  /// Asks the present run to give it no more work, and joins no other.
  void leave() { draining_ = true; }
  /// The same, for an agent that will start again.
  void drain() { draining_ = restarts_ = true; }

  /// The lines that there should be. Only `expire` changes which they are.
  const std::map<LineId, Line>& lines() const { return lines_; }
  /// Whether the line leads to an address that the agent was given, rather than to one that it has heard of.
  bool is_given(const Line& line) const { return line.port == ports_[line.address]; }
  void on_connected(LineId line);
  void on_disconnected(LineId id, Seconds now);
  /// A run with another key has the port, so those with this one meet at `spare_port`.
  void on_key_refused(LineId line, int spare_port) { lines_.at(line).spare_port = spare_port; }

  void receive(LineId line, std::string_view bytes, Seconds now, std::vector<LinkEvent>& events);
  void receive(LineId id, Frame frame, Seconds now, std::vector<LinkEvent>& events);
  /// Gives up a session or lines that lead nowhere, and adds lines to new runs.
  void expire(Seconds now, std::vector<LinkEvent>& events);
  /// The frames that are due.
  std::vector<LineFrame> flush(Seconds now);

  /// The line to the run that it serves or has offered itself to. Nothing while it is free.
  std::optional<LineId> session_line() const { return session_line_; }
  bool established() const { return client_.established(); }
  std::size_t backlog() const { return client_.backlog(); }
  /// When `flush` or `expire` next has something to do. With nobody to talk to, that is never.
  Seconds wake_at(Seconds now) const;

 private:
  struct Run {
    RunNotice notice;
    Seconds heard_at{};
  };

  const Run* run_on(const Line& line) const;
  /// The line to the run that has started this agent, if one has.
  std::optional<LineId> line_to_launcher() const;
  bool has_ended(const Line& line) const;
  void update_lines(Seconds now);
  /// Until when a run that was just heard of may still answer, and turn out to be the first.
  Seconds undecided_until() const;
  std::optional<LineId> choose(Seconds now) const;
  void update_presence();

  LinkClient client_;
  std::vector<int> ports_;
  std::map<LineId, Line> lines_;
  LineId next_line_ = 0;
  std::map<std::string, Run> runs_;  ///< By coordinator, since several lines may lead to one.
  std::optional<LineId> session_line_;
  bool draining_ = false;
  bool restarts_ = false;
  Presence presence_;  ///< What the runs were last told, with this session's number.
  std::uint64_t presence_session_ = 0;
};

}  // namespace coord::wire
