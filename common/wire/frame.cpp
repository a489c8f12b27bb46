#include "common/wire/frame.hpp"

#include "common/wire/packing.hpp"

namespace coord::wire {
namespace {

/// The keys of these types are those that every version of the protocol must keep.
struct VersionOnly {
  int protocol = 0;
  COORD_FIELDS(protocol)
};
struct MessagesOnly {
  Strings messages;
  COORD_FIELDS(messages)
};
struct NameOnly {
  std::string name;
  COORD_FIELDS(name)
};
struct AnyHello {
  NameOnly offer;
  std::string version;
  COORD_FIELDS(offer, version)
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

OtherVersion decode_other_version(std::string_view bytes) {
  const int protocol = unpack<VersionOnly>(bytes).protocol;
  try {
    const Strings messages = unpack<MessagesOnly>(bytes).messages;
    auto hello = std::get<0>(unpack<std::variant<AnyHello>>(messages.empty() ? "" : messages.front()));
    return {protocol, std::move(hello.offer.name), std::move(hello.version)};
  } catch (const Error&) {
    return {protocol};
  }
}

}  // namespace coord::wire
