#pragma once

#include <string>

#include "common/base/environment.hpp"

namespace coord::serve {

/// "Debian GNU/Linux 12 (bookworm), Linux 6.1.0".
std::string system_release();

/// Hides the values of variables whose names speak of a secret, and the credentials in any URL.
Environment mask_secrets(Environment env);

}  // namespace coord::serve
