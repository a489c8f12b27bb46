#pragma once

#include <string>

namespace coord::serve {

/// "Debian GNU/Linux 12 (bookworm), Linux 6.1.0".
std::string system_release();

}  // namespace coord::serve
