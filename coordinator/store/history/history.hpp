#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "coordinator/record/run_record.hpp"
#include "coordinator/store/history/job_history.hpp"
#include "coordinator/store/timings/timings.hpp"

namespace coord::store {

class Database;

struct FailedTest {
  std::string file;
  std::string variant;
  std::string id;  ///< The file itself if it failed as a whole.

  auto operator<=>(const FailedTest&) const = default;
};

/// One estimate per job of the plan, from `timings` (may be null) or else guessed from the file's size.
/// The result depends on the arguments alone, as static shards need.
std::vector<Estimate> estimates(const Plan& plan, const std::string& arch, const Timings* timings);

/// What earlier runs have taught, in `<state>/history.db`. Several processes may use it at once.
/// Every member throws an `Error` with the way forward if the file is damaged or of a newer format.
class History {
 public:
  /// The file is created only when there is something to write.
  explicit History(const fs::path& state);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  /// One per job of the plan: from `preferred` (may be null), else from the history of `arch` (empty without
  /// a GPU), else from that of another architecture, else a guess.
  std::vector<Estimate> estimates(const Plan& plan, const std::string& arch,
                                  const Timings* preferred = nullptr) const;
  /// 1 is ordinary or unknown, 2 twice as fast.
  double node_speed(const std::string& name) const;
  /// The tests that were red when they last ran, sorted.
  std::vector<FailedTest> last_failures() const;
  /// For the run's tests that have a failed try. Ask before the run is recorded.
  std::vector<event::PastRecalled> recall(const RunRecord& run) const;
  TestPast past_of(const std::map<std::string, Streaks>& by_architecture) const;
  PastRun find_run(RunTime time) const;

  /// Learns from a run, finished or not. Recording it again, after a resume, adds only what is new.
  void record(const RunRecord& run);

  /// Replaces the times of the jobs that `timings` has. Their outcomes stay.
  void import_timings(const Timings& timings);
  Timings timings() const;
  /// In the order of their keys.
  void for_each_job(const std::function<void(const JobKey&, const JobHistory&)>& visit) const;

 private:
  std::unique_ptr<Database> database_;
  std::map<std::string, double> node_speeds_;
};

}  // namespace coord::store
