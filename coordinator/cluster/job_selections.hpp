#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/model/messages.hpp"
#include "coordinator/record/run_record.hpp"
#include "coordinator/schedule/sink.hpp"
#include "coordinator/suite/skips/skips.hpp"

namespace coord::cluster {

/// Tells each attempt which tests to skip where it runs, and finds the skips and ids that match no test.
class JobSelections {
 public:
  explicit JobSelections(const RunRecord& run) : run_(run) {}

  /// Gives it the selections of the job and of the files in its session. The attempt must be in the record.
  void add_to(msg::Assign& assignment, JobId job);
  void on_collected(const msg::Collected& collected);

  /// The reason, if the job's whole file is skipped wherever it might have run.
  std::optional<std::string> skip_on_every_node(JobId job) const;

  /// These two are for a run that has finished.
  Strings skip_warnings() const { return skip_tally_.warnings(run_.plan); }
  void report_unmatched_ids(schedule::Sink& sink, Seconds now) const;

 private:
  const RunRecord& run_;
  suite::SkipTally skip_tally_;
  std::map<AttemptId, Selection> skips_in_force_;
  std::set<std::string> ids_found_;
};

}  // namespace coord::cluster
