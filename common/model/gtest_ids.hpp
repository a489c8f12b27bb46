#pragma once

#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace coord {

/// The ids that name a GoogleTest case, given its "file::Suite" and its name. First its own,
/// "file::Suite.Name/1". Then "file::Suite::Name/1", each of the two without the parameter, and the suite.
Strings gtest_ids(const std::string& suite_id, const std::string& name);

/// A `--gtest_filter` has no escapes, so `?` stands in it for each character of a name that is `special`.
std::string gtest_pattern(std::string name, std::string_view special = ":*\n-");

}  // namespace coord
