#include "common/wire/frame.hpp"

#include "common/wire/packing.hpp"

namespace coord::wire {
namespace {

/// The one key that every version of the protocol must keep.
struct VersionOnly {
  int protocol = 0;
  COORD_FIELDS(protocol)
};

}  // namespace

std::string session_name(const std::string& agent, std::uint64_t session) {
  return agent + "." + std::to_string(session);
}

std::string agent_of(const std::string& session_name) {
  return session_name.substr(0, session_name.rfind('.'));
}

std::string encode(const Frame& frame) { return pack(frame); }

Frame decode_frame(std::string_view bytes) {
  const msgpack::object_handle parsed = packing::parse(bytes);
  VersionOnly version;
  packing::get(parsed.get(), version);
  Frame frame{.protocol = version.protocol};
  if (frame.protocol == protocol_version) packing::get(parsed.get(), frame);
  return frame;
}

}  // namespace coord::wire
