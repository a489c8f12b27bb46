// Feeds the link's decoders, and both ends of a session, with whatever a peer could send.

#include <cstdint>

#include "common/base/error.hpp"
#include "common/wire/hub.hpp"
#include "common/wire/uplink.hpp"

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
  wire::Hub hub(2, Seconds(30));
  wire::Uplink uplink("a");
  std::vector<wire::HubEvent> heard;
  std::vector<wire::LinkEvent> told;
  uplink.open({}, now);
  for (const wire::Frame& frame : uplink.flush(now)) hub.receive({"route", encode(frame)}, now, heard);
  for (const wire::Packet& packet : hub.flush(now)) uplink.receive(packet.bytes, now, told);

  hub.receive({"route", std::string(bytes)}, now, heard);
  uplink.receive(bytes, now, told);
  hub.flush(now);
  uplink.flush(now);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  check_round_trip(bytes, wire::decode_to_agent);
  check_round_trip(bytes, wire::decode_to_coordinator);
  feed_a_session(bytes);
  return 0;
}
