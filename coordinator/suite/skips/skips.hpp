#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/model/job.hpp"

namespace coord::suite {

/// A job's tests at one site, ready for `msg::Assign`.
struct Applied {
  Selection selection;
  std::optional<std::string> skip_file;  ///< The reason, if the whole file is skipped.
};

/// Adds the skips whose `when` holds at `site` to the job's own selection.
Applied apply_skips(const Plan& plan, const Job& job, const Site& site);

/// Finds the skips that were in force during a run and matched no test.
class SkipTally {
 public:
  /// Tells of one collection: the selection that its worker had, and its `Collected::skips_matched`.
  void record(const Selection& selection, const std::vector<std::uint32_t>& matched);

  /// One line for each such skip, and one for all those of a list.
  Strings warnings(const Plan& plan) const;

 private:
  std::set<std::uint32_t> applied_;
  std::set<std::uint32_t> matched_;
};

/// The tests and expressions of a filter, for messages.
std::string describe_filter(const TestFilter& filter);

/// One line for the skips of one origin. `missing` is "no file" or the like.
std::string unmatched_skips_warning(const std::string& origin, const Strings& skips,
                                    std::string_view missing);
std::string unmatched_quarantine_warning(const std::string& origin, const Strings& entries,
                                         std::string_view missing);

}  // namespace coord::suite
