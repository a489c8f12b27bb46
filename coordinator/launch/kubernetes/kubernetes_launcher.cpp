#include <algorithm>
#include <set>

#include "common/base/digest.hpp"
#include "coordinator/launch/kubernetes/agent_bundle.hpp"
#include "coordinator/launch/kubernetes/watcher.hpp"
#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

/// From the link's port to that of the bundle. The ports in between are for other runs.
constexpr int bundle_port_offset = 100;
constexpr Seconds slow_creation{20};

class KubernetesLauncher : public Launcher {
 public:
  KubernetesLauncher(const AgentStart& order, NodeCount nodes, const LaunchOptions& options)
      : addresses_(order.addresses), run_("coord-" + random_hex(4)) {
    read_template(options, agent_of(order, options));
    // Kueue admits a Job whole, so what the run can start without is asked for apart.
    const int together = manifest_->queue().empty() ? nodes.most : nodes.least;
    try {
      kubectl_.try_out(manifest_->job(run_, together));
      watcher_.emplace(kubectl_, *manifest_, run_, order.key, together);
    } catch (const Error& error) {
      const std::string source =
          options.pod_template.is_set() ? " from " + options.pod_template.value.string() : "";
      throw Error("cannot create the agents' Job{}: {}", source, error.what());
    }
    requests_.push_back(together);
    for (int more = together; more < nodes.most; ++more) request();
  }

  std::vector<int> descriptors() const override { return {watcher_->fd()}; }

  std::vector<LaunchEvent> take_events() override {
    std::vector<LaunchEvent> news;
    auto view = watcher_->take_view();
    if (!view) return news;
    say_once(fmt::format("kubernetes: created the Job {} in the namespace {}", run_, kubectl_.name_space()),
             news);
    view_ = std::move(*view);
    if (!view_.trouble.empty()) say_once("kubernetes: " + view_.trouble, news);
    note_pods(news);
    note_delays(news);
    return news;
  }

  bool queueing() const override {
    return view_.trouble.empty() && (queueing_ || view_.jobs_tried < requests_.size());
  }

  std::optional<int> agents_left() const override {
    int left = 0;
    for (const auto& [name, job] : view_.jobs) left += job.pods_left;
    for (std::size_t index = view_.jobs_tried; index < requests_.size(); ++index) left += requests_[index];
    return left;
  }

  std::string obstacle() const override { return obstacle_; }

  std::optional<Grant> grant_of(const std::string& agent) const override {
    const auto found = grants_.find(agent);
    return found == grants_.end() ? grant_in("") : found->second;
  }

  bool is_elastic() const override { return true; }
  void on_given_back(const std::string& agent) override { given_back_.insert(agent); }

  /// Any other pod is replaced by its Job.
  void replace(const std::string& agent) override {
    if (given_back_.contains(agent)) request();
  }

 private:
  Manifest::Agent agent_of(const AgentStart& order, const LaunchOptions& options) {
    Manifest::Agent agent{.image = options.image.value, .command = order.options};
    agent.command.insert(agent.command.begin(), options.agent.is_set() ? options.agent.value : "coord-agent");
    if (options.agent.is_set()) return agent;
    bundle_.emplace(
        bundle_agent(own_agent()),
        wire::Address{.host = order.listening.host, .port = order.listening.port + bundle_port_offset});
    agent.source = fmt::format("{} {} {}", bundle_->port(), bundle_->token(), bundle_->sha256());
    for (const wire::Address& address : addresses_) agent.source += " " + address.host;
    return agent;
  }

  void read_template(const LaunchOptions& options, const Manifest::Agent& agent) {
    if (!options.pod_template.is_set()) {
      manifest_.emplace(Json{{"kind", "Pod"}}, agent, run_);
      return;
    }
    const std::string text = read_text(options.pod_template.value, largest_setting_bytes);
    try {
      manifest_.emplace(kubectl_.parse(text), agent, run_);
    } catch (const Error& error) {
      throw Error("{}: {}", options.pod_template.value.string(), error.what());
    }
  }

  void request() {
    requests_.push_back(1);
    watcher_->request();
  }

  /// For a pod that is placed now. An agent may greet before its pod has been seen.
  Grant grant_in(const std::string& job) const {
    const Seconds now = monotonic_now();
    const Seconds admitted = admitted_at_.contains(job) ? admitted_at_.at(job) : now;
    return {now, std::min(now + manifest_->pod_time_limit(), admitted + manifest_->job_time_limit())};
  }

  void note_pods(std::vector<LaunchEvent>& news) {
    for (const auto& [name, job] : view_.jobs) {
      if (job.suspended) {
        admitted_at_.erase(name);
      } else {
        admitted_at_.try_emplace(name, monotonic_now());
      }
    }
    for (const auto& [name, pod] : view_.pods) {
      if (pod.phase != PodState::Phase::unplaced) grants_.try_emplace(name, grant_in(pod.job));
    }
    for (const auto& [name, grant] : grants_) {
      const auto pod = view_.pods.find(name);
      const bool is_gone = pod == view_.pods.end();
      if (!is_gone && pod->second.phase <= PodState::Phase::placed) continue;
      if (!ended_.insert(name).second || given_back_.contains(name)) continue;
      news.emplace_back(is_gone ? AgentEnded{.name = name, .failed = true, .last_line = "its pod was deleted"}
                                : ending_of(name, pod->second));
    }
  }

  AgentEnded ending_of(const std::string& name, const PodState& pod) const {
    if (pod.phase == PodState::Phase::succeeded) return {.name = name, .last_line = "exited with status 0"};
    const bool unreachable =
        pod.exit_status == unreachable_status || pod.last_words.starts_with("cannot reach");
    return {.name = name,
            .failed = true,
            .bad_usage = pod.exit_status == static_cast<int>(ExitCode::bad_usage),
            .last_line = unreachable ? unreachable_text() : printable(pod.last_words)};
  }

  std::string unreachable_text() const {
    Strings hosts;
    for (const wire::Address& address : addresses_) hosts.push_back(address.host);
    const int port = addresses_.front().port;
    return fmt::format(
        "its pod cannot reach the coordinator at {} on {}. Run coord inside the cluster, or open the way and "
        "name "
        "this machine with --advertise",
        join(hosts, " or "),
        bundle_ ? fmt::format("the ports {} and {}", port, bundle_->port()) : fmt::format("port {}", port));
  }

  void note_delays(std::vector<LaunchEvent>& news) {
    queueing_ = false;
    obstacle_.clear();
    const auto note = [&](const Delay& delay) {
      queueing_ = queueing_ || delay.is_queue;
      if (delay.reason.empty()) return;
      obstacle_ = "A pod waits: " + printable(delay.reason);
      say_once("kubernetes: a pod waits: " + delay.reason, news);
    };
    for (const auto& [name, job] : view_.jobs) {
      if (job.delay) note(*job.delay);
    }
    for (const auto& [name, pod] : view_.pods) {
      if (pod.is_being_deleted) continue;
      if (pod.delay) {
        note(*pod.delay);
      } else if (pod.is_being_created && monotonic_now() > grants_.at(name).since + slow_creation) {
        note({"its node is still pulling the image or mounting volumes"});
      }
    }
  }

  /// Counts of nodes and of used quota change all the time, and are no news.
  void say_once(const std::string& line, std::vector<LaunchEvent>& news) {
    std::string gist = line;
    std::erase_if(gist, [](char c) { return c >= '0' && c <= '9'; });
    if (said_.insert(gist).second) news.emplace_back(Notice{printable(line)});
  }

  std::vector<wire::Address> addresses_;
  std::string run_;
  std::optional<BundleServer> bundle_;
  Kubectl kubectl_;
  std::optional<Manifest> manifest_;
  std::optional<JobWatcher> watcher_;

  std::vector<int> requests_;  ///< The pods of each Job.
  ClusterView view_;
  std::map<std::string, Seconds> admitted_at_;  ///< By Job.
  std::map<std::string, Grant> grants_;         ///< By pod, as are the next two.
  std::set<std::string> given_back_;
  std::set<std::string> ended_;
  std::set<std::string> said_;
  std::string obstacle_;
  bool queueing_ = false;
};

}  // namespace

std::unique_ptr<Launcher> start_kubernetes(const AgentStart& order, NodeCount nodes,
                                           const LaunchOptions& options) {
  require_program("kubectl", "kubernetes");
  return std::make_unique<KubernetesLauncher>(order, nodes, options);
}

}  // namespace coord::launch
