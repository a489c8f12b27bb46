#pragma once

#include "common/model/condition.hpp"
#include "coordinator/suite/value.hpp"

namespace coord::suite {

/// Reads a `when` table, or a list of which any must hold. `checks` are the names that it may ask about.
Condition read_condition(const Value& when, const Strings& checks);

}  // namespace coord::suite
