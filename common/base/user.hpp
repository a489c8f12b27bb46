#pragma once

#include <string>

namespace coord {

/// The name of this process's user, or else its number.
std::string user_name();

}  // namespace coord
