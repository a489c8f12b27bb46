#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "coordinator/record/run_record.hpp"
#include "coordinator/terminal/case_text.hpp"
#include "coordinator/terminal/settings.hpp"

namespace coord::terminal {

/// Turns a run's events into the lines that stay on the screen. It prints nothing itself.
class Feed {
 public:
  explicit Feed(Settings settings) : settings_(settings) {}

  /// `run` has not yet applied `event`.
  std::string on_event(const RunRecord& run, const Event& event);
  /// The lines that `bytes` complete in an attempt's log.
  std::string on_output(const RunRecord& run, AttemptId attempt, std::string_view bytes);
  /// What is still held back when the run has ended.
  std::string finish(const RunRecord& run);

 private:
  std::string lines_for(const RunRecord& run, const event::NodeJoined& joined);
  std::string lines_for(const RunRecord& run, const event::Planned& planned) const;
  std::string lines_for(const RunRecord& run, const event::TestEnded& ended);
  std::string lines_for(const RunRecord& run, const event::AttemptEnded& ended);
  std::string lines_for(const RunRecord& run, const event::Warning& warning) const;
  std::string lines_for(const RunRecord& run, const event::Fault& fault) const;

  std::string failure(const RunRecord& run, const ShownTry& shown);
  std::string failures_of_file(const RunRecord& run, JobId job);
  std::string output_lines(const RunRecord& run, AttemptId attempt, std::string_view text) const;

  Settings settings_;
  std::unordered_map<std::string, std::size_t> times_shown_;  ///< By `Signature::key`.
  std::set<std::string> node_differences_;
  std::set<JobId> unfolded_;  ///< Jobs with failures whose group in a CI log is still to come.
  std::size_t groups_ = 0;
  std::map<AttemptId, std::string> open_lines_;
};

}  // namespace coord::terminal
