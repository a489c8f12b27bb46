#pragma once

#include "agent/devices/gpu.hpp"
#include "common/base/files.hpp"

namespace coord::devices {

/// The GPU nodes of AMD's kernel driver, in the order in which ROCr counts them. Throws an `Error` if
/// `topology` has no `nodes` folder.
Gpus read_kfd(const fs::path& topology);

}  // namespace coord::devices
