#pragma once

#include <string>

#include "common/base/environment.hpp"

/// How the nodes of a job reach its lead. A machine's name often resolves on that machine alone, so this goes
/// by routes. It sends nothing.
namespace coord::jobs::ranks {

/// The address from which this machine reaches the coordinator. Empty if the coordinator is on its loopback.
std::string own_address(const std::string& coordinator_host);

/// The lead's `address` for this machine. If that is empty, the lead is where the coordinator is.
std::string lead_address(const std::string& address, const std::string& coordinator_host);

/// Gloo listens on the address of the machine's name. Where that would be of no use to the other nodes, this
/// names the interface that leads to them.
Environment network_defaults(const std::string& lead);

}  // namespace coord::jobs::ranks
