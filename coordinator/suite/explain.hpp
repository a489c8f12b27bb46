#pragma once

#include <string>

#include "coordinator/suite/drafts.hpp"

namespace coord::suite {

/// Lines that say whether the draft runs, where each of its values is from, and which skips concern it.
std::string explain_draft(const Draft& draft, const std::vector<Skip>& skips);

}  // namespace coord::suite
