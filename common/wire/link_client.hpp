#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/wire/open_reports.hpp"
#include "common/wire/session.hpp"

namespace coord::wire {

/// The coordinator is gone, or no longer knows this session. What was not delivered is kept for a resumed
/// run, and so is all that is sent from now until the next `open`.
struct Lost {
  std::string reason;
};

/// A wrong key or protocol version, in plain words. The link keeps trying.
struct Refused {
  std::string reason;
};

using LinkEvent = std::variant<msg::ToAgent, Lost, Refused>;

/// An agent's side of the link, without the socket: it offers a session and keeps it. It answers `Ping`
/// and `HandOver` by itself.
class LinkClient {
 public:
  /// `agent` must differ from that of every other agent, past or present.
  explicit LinkClient(std::string agent) : agent_(std::move(agent)) {}

  void open(const msg::Hello& hello, Seconds now);
  void send(const msg::ToCoordinator& message);

  void receive(std::string_view bytes, Seconds now, std::vector<LinkEvent>& events);
  void receive(Frame frame, Seconds now, std::vector<LinkEvent>& events);
  void expire(Seconds now, std::vector<LinkEvent>& events);
  /// The frames that are due.
  std::vector<Frame> flush(Seconds now);
  /// A new connection has nothing of what the last one carried.
  void reconnected();
  /// Gives the session up.
  void lose(std::string reason, std::vector<LinkEvent>& events);

  const std::string& agent() const { return agent_; }
  /// The number, the `Hello` and its encoding, of the latest session.
  std::uint64_t session() const { return sessions_; }
  const msg::Hello& hello() const { return hello_; }
  const std::string& greeting() const { return greeting_; }
  bool is_open() const { return session_.has_value(); }
  bool established() const { return session_ && established_; }
  std::size_t backlog() const { return session_ ? session_->backlog() : 0; }
  /// When `flush` or `expire` next has something to do.
  Seconds wake_at() const;

 private:
  void accept(Frame frame, Seconds now, std::vector<LinkEvent>& events);
  void take(msg::ToAgent message, std::vector<LinkEvent>& events);

  struct LostSession {
    std::string name;
    Strings messages;
    bool handed_over = false;
  };

  std::string agent_;
  std::uint64_t sessions_ = 0;
  std::optional<Session> session_;
  msg::Hello hello_;
  std::string greeting_;
  std::string coordinator_;  ///< The one that has answered this session.
  OpenReports reports_;
  std::optional<LostSession> lost_;
  bool had_work_ = false;
  bool established_ = false;
  bool told_of_version_ = false;
};

}  // namespace coord::wire
