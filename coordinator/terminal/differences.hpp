#pragma once

#include <string>

#include "common/model/condition.hpp"

namespace coord::terminal {

/// What could make a test end differently on a node than on the `usual` one, as in
/// "Python 3.11.2, not 3.12.1; torch missing, not 2.9.0". Empty if nothing does.
std::string differences(const Facts& node, const Facts& usual);

}  // namespace coord::terminal
