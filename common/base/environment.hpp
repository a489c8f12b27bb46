#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/text.hpp"

namespace coord {

using Environment = std::map<std::string, std::string>;
/// A name without a value is unset.
using EnvChanges = std::map<std::string, std::optional<std::string>>;

Environment own_environment();
/// Nothing if the variable is unset or empty.
std::optional<std::string> env_value(const std::string& name);

void apply_changes(const EnvChanges& changes, Environment& environment);
/// "NAME=value" for each.
Strings env_assignments(const Environment& environment);

std::string host_name();

}  // namespace coord
