#pragma once

#include "common/base/environment.hpp"
#include "coordinator/repro/target.hpp"

namespace coord::repro {

/// The GPUs of this machine that a test is given.
struct Gpus {
  int count = 0;
  EnvChanges env;
};

/// As many as `asked`, or else as the test had or asks for. The `coord-agent` beside this program finds them,
/// by the device options among `arguments`. Throws an `Error` if there are fewer than the test's rule
/// demands.
Gpus choose_gpus(const Target& target, std::optional<int> asked, const cli::Arguments& arguments);

}  // namespace coord::repro
