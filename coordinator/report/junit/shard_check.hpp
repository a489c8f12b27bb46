#pragma once

#include <map>
#include <string>

#include "common/base/text.hpp"
#include "common/junit/reader.hpp"

namespace coord::report {

/// Finds out whether coord's shards among some reports are all those of one plan, each once.
class ShardCheck {
 public:
  void add(const junit::Report& report, const std::string& file);

  bool empty() const { return files_.empty(); }
  /// One line for each.
  Strings problems() const;

 private:
  using Division = std::pair<std::string, std::int64_t>;  ///< The plan's digest, and the number of shards.

  std::map<Division, std::map<std::int64_t, Strings>> files_;  ///< By shard.
  Strings unreadable_;
};

}  // namespace coord::report
