#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/text.hpp"
#include "common/wire/codec.hpp"
#include "common/wire/run_queue.hpp"

namespace coord::wire {

enum class FrameKind {
  data,             ///< A heartbeat, if it has no messages.
  busy,             ///< The run does not want the agent now, and will never take this session.
  unknown_session,  ///< The coordinator has given this session up, or is a new one.
};
constexpr FrameKind last_of(FrameKind) { return FrameKind::unknown_session; }

/// What one ZeroMQ message holds. Messages are numbered from 0 in each direction of a session.
struct Frame {
  int protocol = protocol_version;
  FrameKind kind = FrameKind::data;
  std::string agent;          ///< Random, for the life of the agent's process.
  std::uint64_t session = 0;  ///< Counts that agent's sessions.
  std::uint64_t first = 0;    ///< The number of `messages[0]`, or of the next message to come.
  Strings messages;
  std::uint64_t received = 0;  ///< Acknowledges all messages below this.
  bool missing = false;        ///< Asks for everything from `received` on again.
  Seconds patience{};          ///< From the coordinator: how long either side may be silent.
  /// Random, for the life of the coordinator's process. An agent repeats it once it has had an answer.
  std::string coordinator;
  /// A frame with one of these is of no session. With a presence, it holds the `Hello` of the latest one.
  std::optional<Presence> presence;
  std::optional<RunNotice> notice;
  COORD_FIELDS(protocol, kind, agent, session, first, messages, received, missing, patience, coordinator,
               presence, notice)
};

/// What can be told of an agent that speaks another version of the protocol. The texts may be empty.
struct OtherVersion {
  int protocol = 0;
  std::string name;
  std::string release;
};

/// For `Hello::session`, and back.
std::string session_name(const std::string& agent, std::uint64_t session);
std::string agent_of(const std::string& session_name);

std::string encode(const Frame& frame);

/// Of a frame of another protocol version, only `protocol` is read. Throws an `Error` for a malformed one.
Frame decode_frame(std::string_view bytes);
/// For such a frame from an agent.
OtherVersion decode_other_version(std::string_view bytes);

}  // namespace coord::wire
