#include <algorithm>

#include "coordinator/launch/slurm/srun_command.hpp"
#include "coordinator/launch/slurm/step.hpp"

namespace coord::launch {
namespace {

/// The scontrol that leaves a job only some of its nodes.
class JobShrink : public Starter {
 public:
  JobShrink(const std::string& job, const std::set<std::string>& nodes)
      : Starter({.command = {"scontrol", "update", "JobId=" + job,
                             "NodeList=" + join(Strings(nodes.begin(), nodes.end()), ",")},
                 .guarded = true}),
        job_(job) {}

  int agents_left() const override { return 0; }
  Seconds grace() const override { return {}; }
  bool ended() const { return ended_; }

 private:
  void on_line(const std::string& line, std::vector<LaunchEvent>& /*news*/) override { last_line_ = line; }

  void on_exit(ExitStatus status, std::vector<LaunchEvent>& news) override {
    ended_ = true;
    if (status.ok()) return;
    news.emplace_back(Notice{fmt::format("Slurm did not take the idle nodes of job {} back: {}", job_,
                                         last_line_.empty() ? "scontrol " + status.describe() : last_line_)});
  }

  std::string job_;
  std::string last_line_;
  bool ended_ = false;
};

/// Has one request in the queue at a time, for as many of the missing nodes as Slurm will grant. It excludes
/// the nodes that the run has, since two agents on one would not respect each other's `locks` and
/// `exclusive`.
class SlurmLauncher : public ProcessLauncher {
 public:
  SlurmLauncher(AgentStart order, NodeCount nodes, LaunchOptions options)
      : ProcessLauncher({}), order_(std::move(order)), options_(std::move(options)) {
    request(nodes);
  }

  std::vector<LaunchEvent> take_events() override {
    std::vector<LaunchEvent> news = ProcessLauncher::take_events();
    if (!is_elastic()) return news;
    for (Allocation& allocation : allocations_) shrink(allocation);
    request_missing();
    return news;
  }

  std::optional<int> agents_left() const override {
    return ProcessLauncher::agents_left().value_or(0) + (withdrawn_ ? 0 : missing_);
  }

  std::optional<Grant> grant_of(const std::string& agent) const override {
    const auto index = latest_with(agent);
    return index ? std::optional(allocations_[*index].step->grants().at(agent)) : std::nullopt;
  }

  /// Someone else's allocation may have more to do after the run.
  bool is_elastic() const override { return !in_allocation(); }

  void on_given_back(const std::string& agent) override {
    if (const auto index = latest_with(agent)) allocations_[*index].given_back.insert(agent);
  }

  void replace(const std::string& agent) override {
    const auto index = latest_with(agent);
    if (!index) return;
    Allocation& allocation = allocations_[*index];
    if (allocation.step->grants().at(agent).until < monotonic_now() + Seconds(10))
      allocation.given_back.insert(agent);
    // Whoever has cancelled a job does not want another in its place.
    if (!allocation.given_back.contains(agent)) return;
    withdrawn_ = false;
    ++missing_;
    request_missing();
  }

  void withdraw_requests() override {
    withdrawn_ = true;
    SlurmStep& last = *allocations_.back().step;
    if (!last.queueing()) return;
    missing_ += std::exchange(asked_, 0);
    last.withdraw();
  }

 private:
  struct Allocation {
    SlurmStep* step = nullptr;
    std::set<std::string> given_back;
    std::size_t nodes_let_go = 0;
    JobShrink* shrink = nullptr;
  };

  std::optional<std::size_t> latest_with(const std::string& node) const {
    for (std::size_t index = allocations_.size(); index-- > 0;) {
      if (allocations_[index].step->grants().contains(node)) return index;
    }
    return std::nullopt;
  }

  /// Also those whose agents have failed.
  std::set<std::string> taken_nodes() const {
    std::set<std::string> taken;
    for (const Allocation& allocation : allocations_) {
      for (const auto& [node, grant] : allocation.step->grants()) {
        if (!allocation.given_back.contains(node)) taken.insert(node);
      }
    }
    return taken;
  }

  void request(NodeCount nodes) {
    const NodeCount part = possible_request(nodes, options_);
    allocations_.push_back(
        {&start<SlurmStep>(srun_process(order_, part, taken_nodes(), options_), part.most)});
    asked_ = part.most;
    missing_ = nodes.most - asked_;
  }

  void request_missing() {
    const SlurmStep& last = *allocations_.back().step;
    if (last.unstarted() > 0) return;
    if (asked_ > 0) {
      // What Slurm has refused, it would refuse again.
      missing_ = last.grants().empty() ? 0 : missing_ + asked_ - static_cast<int>(last.grants().size());
      asked_ = 0;
    }
    if (missing_ <= 0 || withdrawn_) return;
    request({1, missing_});
  }

  void shrink(Allocation& allocation) {
    const SlurmStep& step = *allocation.step;
    if (step.unstarted() > 0 || (allocation.shrink != nullptr && !allocation.shrink->ended())) return;
    const std::set<std::string> nodes = step.nodes_with_agents();
    const std::size_t idle = step.grants().size() - nodes.size();
    // With its last agent, the whole job ends.
    if (nodes.empty() || std::exchange(allocation.nodes_let_go, idle) == idle) return;
    allocation.shrink = &start<JobShrink>(step.job(), nodes);
  }

  AgentStart order_;
  LaunchOptions options_;
  std::vector<Allocation> allocations_;
  int asked_ = 0;    ///< Of the last request, until it is known how many it got.
  int missing_ = 0;  ///< Beyond those.
  bool withdrawn_ = false;
};

}  // namespace

std::unique_ptr<Launcher> start_slurm(const AgentStart& order, NodeCount nodes,
                                      const LaunchOptions& options) {
  require_program("srun", "slurm");
  return std::make_unique<SlurmLauncher>(order, nodes, options);
}

}  // namespace coord::launch
