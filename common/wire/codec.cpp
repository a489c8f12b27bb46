#include "common/wire/codec.hpp"

#include "common/wire/packing.hpp"

namespace coord::wire {

std::string encode(const msg::ToAgent& message) { return pack(message); }
std::string encode(const msg::ToCoordinator& message) { return pack(message); }

msg::ToAgent decode_to_agent(std::string_view bytes) { return unpack<msg::ToAgent>(bytes); }
msg::ToCoordinator decode_to_coordinator(std::string_view bytes) { return unpack<msg::ToCoordinator>(bytes); }

}  // namespace coord::wire
