#pragma once

#include <string>
#include <vector>

#include "coordinator/suite/discovery/catalog.hpp"

namespace coord::suite {

/// A job that the suite has, whether or not it is selected. It refers to its `Config` and `Request`.
struct CandidateJob {
  Job job;
  std::string stated_variant;            ///< Without the architecture that `each` adds.
  std::vector<const Setting*> settings;  ///< In the order in which they were applied.
  const Rule* part_rule = nullptr;       ///< The last one that sets its tests apart.
  bool has_file = true;
  std::string left_out;  ///< The reason, if it is not selected.

  bool selected() const { return left_out.empty(); }
  bool matches(const FilePattern& pattern) const;
  /// The first reason stays.
  void leave_out(std::string reason);
};

using CandidateJobs = std::vector<CandidateJob>;

/// Applies rules and variants to each name of the catalog, in order, and adds a warning to it for each rule
/// that is about no file.
CandidateJobs make_candidates(const Config& config, const Request& request, Strings architectures,
                              Catalog& catalog);

/// What a job that no rule is about gets.
Launch default_launch(const Config& config, const Request& request);

}  // namespace coord::suite
