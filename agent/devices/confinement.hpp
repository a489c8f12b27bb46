#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

namespace coord::devices {

/// What a worker is shut into. The default changes nothing.
struct Confinement {
  std::vector<int> cores;       ///< Empty: all of the agent's.
  Strings hidden;               ///< Absolute paths that vanish from its view.
  bool user_namespace = false;  ///< Whether it takes one to hide them.
  COORD_FIELDS(cores, hidden, user_namespace)

  bool operator==(const Confinement&) const = default;
};

/// Confines this process and what it starts. Call it between `fork` and `exec`; it allocates, so not after
/// `vfork`. Throws an `Error`, after which the process must not run a test.
void enter(const Confinement& confinement);

/// Tries it in a child. Gives the reason if it does not work here.
std::optional<std::string> why_impossible(const Confinement& confinement);

}  // namespace coord::devices
