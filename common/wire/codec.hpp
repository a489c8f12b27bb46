#pragma once

#include <string>
#include <string_view>

#include "common/model/messages.hpp"

/// MessagePack for the messages. Other types go through `packing.hpp`, which is slow to compile.
namespace coord::wire {

inline constexpr int protocol_version = 2;

std::string encode(const msg::ToAgent& message);
std::string encode(const msg::ToCoordinator& message);

/// Both throw an `Error` for anything malformed or over the limits.
msg::ToAgent decode_to_agent(std::string_view bytes);
msg::ToCoordinator decode_to_coordinator(std::string_view bytes);

}  // namespace coord::wire
