#pragma once

#include <string_view>

#include "agent/devices/gpu.hpp"
#include "common/base/time.hpp"

namespace coord::devices {

/// One for each core in the output of `neuron-ls --json-output`. Nothing if it has another form.
std::optional<Gpus> parse_neuron_ls(std::string_view json);

/// Runs `neuron-ls`, if it is installed.
Gpus list_neuron_cores(Seconds limit, Strings& warnings);

}  // namespace coord::devices
