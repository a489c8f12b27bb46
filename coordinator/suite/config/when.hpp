#pragma once

#include "common/model/condition.hpp"
#include "common/model/launch.hpp"
#include "coordinator/suite/config/value.hpp"

namespace coord::suite {

/// Reads a `when` table, or a list of which any must hold. `checks` are the names that it may ask about.
Condition read_condition(const Value& when, const Strings& checks);

/// Every pattern of every `when.env` in a document.
EnvPatterns env_patterns_in(const Value& document);

/// The site's facts with the variables that this job gets there, for its skips.
Facts facts_of_job(const Launch& launch, const Site& site);

}  // namespace coord::suite
