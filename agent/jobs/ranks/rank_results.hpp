#pragma once

#include <string>
#include <vector>

#include "common/model/test.hpp"

namespace coord::jobs::ranks {

struct RankResult {
  std::string name;  ///< That of a rank, or of a node.
  Result result;
};

/// Whether all came to the same end for the same reason.
bool are_alike(const std::vector<RankResult>& results);

/// The worst result, and of equally bad ones the first. With several ranks in the `group`, its message names
/// those that had it, and its text has the other failures too.
Result worst_of(const std::vector<RankResult>& results, std::size_t group);

/// Appends `part` under a heading, unless it is empty.
void add_section(std::string& text, const std::string& heading, const std::string& part);

/// Cuts its texts down to the limits, after sections were added.
Result bounded(Result result);

}  // namespace coord::jobs::ranks
