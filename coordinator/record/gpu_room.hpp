#pragma once

#include <optional>

#include "common/model/job.hpp"
#include "common/model/usage.hpp"

/// How much a GPU and its machine bear under `--slots-per-gpu auto`.
namespace coord {

/// Whether a job with these needs may ever have neighbours on its GPU.
bool may_share_gpu(const Needs& needs);

/// What an attempt took. Nothing if it had neighbours, or if its GPU's memory cannot be read.
std::optional<Load> load_of(const Usage& usage);
/// A load that covers both.
Load larger_of(const Load& one, const Load& other);

/// The memory that workers may fill together. The rest is for peaks that fall between two readings.
std::uint64_t bytes_to_share(const Device& device);
/// Whether workers whose loads add up to `sum` may be there together.
bool fits_gpu(const Load& sum, const Device& device);
bool fits_machine(const Load& sum, const Offer& offer);

/// Whether it keeps a GPU so busy that a neighbour would gain next to nothing.
bool saturates_gpu(const Load& load);

/// How many such workers each GPU of the machine bears, if all are like this one. At least 1.
int workers_that_fit(const Load& load, const Offer& offer, const Device& device);

}  // namespace coord
