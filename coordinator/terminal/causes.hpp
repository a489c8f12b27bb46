#pragma once

#include <string>

#include "coordinator/analysis/findings.hpp"

namespace coord::terminal {

/// A headline of the analysis, cut short and made safe.
std::string short_line(std::string_view headline);
/// Why a test is red or skipped, in such a line: "KeyError: 'x'".
std::string headline_of(const Result& result);

/// "node-3, GPU 2: ...", without the place if the fault's text begins with it.
std::string describe_fault(const event::Fault& fault);

}  // namespace coord::terminal
