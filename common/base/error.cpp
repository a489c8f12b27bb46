#include "common/base/error.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace coord {

std::string errno_text() { return std::generic_category().message(errno); }

void ensure(bool holds, std::string_view invariant) {
  if (holds) return;
  fmt::print(stderr, "internal error: expected that {}\n", invariant);
  std::abort();
}

}  // namespace coord
