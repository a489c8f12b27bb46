#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/store/history/job_history.hpp"
#include "coordinator/store/timings/timings.hpp"

namespace coord::store {

/// The tables of `history.db`. They can be used only inside `read` and `write`, which are transactions and
/// turn every failure into an `Error` that names the file and the way forward.
class Database {
 public:
  /// By the job's key without an architecture.
  using Failures = std::map<JobKey, std::set<std::string>>;

  explicit Database(fs::path state);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// Does not call `action` if nothing was ever written.
  void read(const std::function<void()>& action);
  /// Also forgets what has not been written for a long time.
  void write(const std::function<void()>& action);

  /// The most recently written first.
  std::vector<JobKey> job_keys();
  std::optional<JobHistory> load_job(const JobKey& key);
  void save_job(const JobKey& key, const JobHistory& history);

  std::map<std::string, double> node_speeds();
  void save_node_speed(const std::string& name, double speed);

  /// Its date is known even after the rest is forgotten.
  PastRun find_run(RunTime time);
  /// Up to which of its moments the run is in the history.
  Seconds learned_until(const event::RunStarted& run);
  void save_run(const event::RunStarted& run, Seconds learned_until);

  Failures failures();
  void save_failures(const JobKey& key, const std::set<std::string>& ids);

 private:
  struct Connection;

  void guard(const std::function<void()>& action) const;
  /// 0 if no table exists.
  int check_format();

  fs::path state_;
  fs::path path_;
  std::unique_ptr<Connection> connection_;
  Seconds now_{};
};

}  // namespace coord::store
