#pragma once

#include "common/cli/command.hpp"

namespace coord::cli {

/// The options that say what an agent offers. `coord run` takes them too, for the agents that it starts.
OptionGroup offer_options();

/// Those of them that were given, as words for an agent's command line.
Strings forwarded_offer_options(const Arguments& arguments);

}  // namespace coord::cli
