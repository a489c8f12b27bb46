#pragma once

#include <utility>
#include <vector>

#include "common/model/messages.hpp"
#include "coordinator/record/events.hpp"
#include "tests/sim/story.hpp"

/// Each check throws an `Error` that says what it found.
namespace coord::sim {

/// The `type` of a failure that a GPU has caused.
inline constexpr const char* sick_failure = "sick";
inline constexpr const char* reset_failure = "reset";
/// That of a failure or a skip that neighbours on a GPU have caused.
inline constexpr const char* memory_failure = "memory";
inline constexpr const char* teardown_failure = "teardown";

/// The tests that agents saw pass, by attempt and position.
using Passes = std::vector<std::pair<AttemptId, std::uint32_t>>;

/// What one machine runs at one moment: no GPU, lock or exclusive node is held twice, no GPU's memory is
/// overbooked, and every job has what it needs.
void check_leases(const Story& story, const Offer& offer, const std::vector<const msg::Assign*>& running);

/// The journal of an ended run: every test is there once, with an outcome that it can have had.
void check_outcomes(const Story& story, const std::vector<Event>& journal, const Passes& passes);

}  // namespace coord::sim
