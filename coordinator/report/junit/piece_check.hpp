#pragma once

#include <map>
#include <string>

#include "common/junit/reader.hpp"
#include "common/model/job.hpp"

namespace coord::report {

/// The property by which a suite says what its shard has found in a cut file.
Property piece_property(const Job& job, const PieceView& view);

/// Compares what shards have found in the files that were cut among them.
class PieceCheck {
 public:
  void add(const junit::Report& report, const std::string& file);

  /// A line for each file whose tests may be missing or doubled.
  Strings problems() const;
  /// A line for each other file in which the shards have found different tests.
  Strings warnings() const;

 private:
  struct Finding {
    PieceView view;
    std::string report;
  };
  using JobName = std::pair<std::string, std::string>;  ///< The suite, and the rule's part.

  std::map<JobName, std::vector<Finding>> findings_;
};

}  // namespace coord::report
