#pragma once

#include "agent/devices/gpu.hpp"
#include "common/base/environment.hpp"

namespace coord::devices {

/// Leaves out what the runtimes would not see under `inherited`, and puts the rest in their order.
/// `ask_cuda` gives the PCI addresses that CUDA shows under `inherited`. It is called only where its order
/// cannot be foretold.
void apply_inherited_masks(const Environment& inherited, Gpus& gpus, Strings& warnings,
                           const std::function<Strings()>& ask_cuda = {});

Tiles inherited_tiles(const Environment& inherited);

enum class OtherFiles { present, hidden };

/// The variables under which the runtimes see `leased` and nothing else of `all`.
EnvChanges masks_for(const std::vector<const Gpu*>& leased, const Gpus& all, OtherFiles others);

/// All that `masks_for` sets or unsets. The user may not set them.
const Strings& visibility_variables();

}  // namespace coord::devices
