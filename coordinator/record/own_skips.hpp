#pragma once

#include <cstdint>
#include <utility>

#include "common/model/device.hpp"
#include "common/model/test.hpp"

namespace coord {

/// Whether the test chose to check less than it could: a skip, a skipped subtest or an expected failure.
/// coord's own skips are not among them, since they do not depend on what a test finds.
bool is_own_skip(const Result& result);

/// An entry of `GpuUse::skips`. A test that skips on a small GPU may run on a large one of the same kind.
std::pair<std::uint64_t, std::uint64_t> skip_digests(const std::string& id, const Result& result,
                                                     const Device& device);

}  // namespace coord
