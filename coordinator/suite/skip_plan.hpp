#pragma once

#include "coordinator/suite/drafts.hpp"

namespace coord::suite {

/// Turns the skip rules into the plan's skips, and tells each selected draft which of them concern it. Under
/// `--only-skipped`, a draft that has none to invert is left out. Adds to the catalog's warnings.
void plan_skips(const Config& config, const Request& request, Catalog& catalog, Drafts& drafts, Plan& plan);

}  // namespace coord::suite
