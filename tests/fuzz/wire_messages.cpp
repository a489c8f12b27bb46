// Feeds the link's decoders, and both ends of a session, with whatever a peer could send.

#include <cstdint>

#include "common/base/error.hpp"
#include "common/wire/link_client.hpp"
#include "common/wire/link_server.hpp"

namespace {

using namespace coord;

/// What decodes must come out the same after another trip.
template <class Decode>
void check_round_trip(std::string_view bytes, Decode decode) {
  std::string again;
  try {
    again = wire::encode(decode(bytes));
  } catch (const Error&) {
    return;
  }
  ensure(wire::encode(decode(again)) == again, "a decoded message survives a round trip");
}

void feed_a_session(std::string_view bytes) {
  const Seconds now{};
  wire::LinkServer link_server(2, Seconds(30));
  wire::LinkClient link_client("a");
  std::vector<wire::LinkServerEvent> heard;
  std::vector<wire::LinkEvent> told;
  link_client.open({}, now);
  for (const wire::Frame& frame : link_client.flush(now))
    link_server.receive({"route", encode(frame)}, now, heard);
  for (const wire::Packet& packet : link_server.flush(now)) link_client.receive(packet.bytes, now, told);

  link_server.receive({"route", std::string(bytes)}, now, heard);
  link_client.receive(bytes, now, told);
  link_server.flush(now);
  link_client.flush(now);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_round_trip(bytes, wire::decode_to_agent);
  check_round_trip(bytes, wire::decode_to_coordinator);
  feed_a_session(bytes);
  return 0;
}
