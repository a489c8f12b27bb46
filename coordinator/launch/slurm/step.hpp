#pragma once

#include <map>
#include <set>

#include "coordinator/launch/starter.hpp"

namespace coord::launch {

/// Reads squeue's "5:00" or "1-02:00:00". Anything else, such as "UNLIMITED", is `never`.
Seconds parse_time_left(std::string_view text);

/// An srun with one agent on each of its nodes.
class SlurmStep : public Starter {
 public:
  SlurmStep(const ProcessOptions& options, int most_nodes) : Starter(options), unstarted_(most_nodes) {}

  int agents_left() const override { return unstarted_ + static_cast<int>(tasks_.size()); }
  bool queueing() const override { return queueing_; }
  Seconds grace() const override { return Seconds(queueing_ ? 0 : 10); }

  /// The agents that it may still start.
  int unstarted() const { return unstarted_; }
  const std::string& job() const { return job_; }
  /// By node, for all that it was granted.
  const std::map<std::string, Grant>& grants() const { return grants_; }
  std::set<std::string> nodes_with_agents() const;
  /// Takes it out of the queue, which is then no failure.
  void withdraw();

 private:
  struct Task {
    std::string node;
    std::string last_line;
  };

  void on_line(const std::string& line, std::vector<LaunchEvent>& news) override;
  void on_task_line(std::int64_t rank, std::string_view text, std::vector<LaunchEvent>& news);
  void on_began(std::int64_t rank, const Strings& words);
  void on_exit(ExitStatus status, std::vector<LaunchEvent>& news) override;

  std::map<std::int64_t, Task> tasks_;  ///< Those that run, by rank.
  std::map<std::string, Grant> grants_;
  std::string job_;
  int unstarted_;
  bool queueing_ = true;
  bool withdrawn_ = false;
  std::string last_line_;  ///< Of srun itself.
};

}  // namespace coord::launch
