#include <utility>

#include "coordinator/launch/hosts.hpp"
#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

/// An agent on this machine, or the ssh that runs one on another.
class SingleAgent : public Starter {
 public:
  SingleAgent(std::string name, const ProcessOptions& options, Seconds grace)
      : Starter(options), name_(std::move(name)), grace_(grace) {}

  int agents_left() const override { return ended_ ? 0 : 1; }
  Seconds grace() const override { return grace_; }

 private:
  static constexpr std::size_t lines_kept = 3;  // ssh gives the cause a line or two before its last.

  // Lines are held back: login banners would drown the run's output, and what an agent has to say during a
  // run comes over the link.
  void on_line(const std::string& line, std::vector<LaunchEvent>& /*news*/) override {
    if (line.starts_with("coord-agent: ")) last_lines_.clear();
    if (last_lines_.size() == lines_kept) last_lines_.erase(last_lines_.begin());
    last_lines_.emplace_back(without_program_name(line));
  }

  void on_exit(ExitStatus status, std::vector<LaunchEvent>& news) override {
    ended_ = true;
    if (last_lines_.empty() || status.signal()) last_lines_.push_back(status.describe());
    news.emplace_back(AgentEnded{.name = name_,
                                 .failed = !status.ok(),
                                 .bad_usage = status.code() == static_cast<int>(ExitCode::bad_usage),
                                 .last_line = join(last_lines_, "; ")});
  }

  std::string name_;
  Seconds grace_;
  Strings last_lines_;
  bool ended_ = false;
};

Strings joined(Strings words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::unique_ptr<Starter> start_here(const std::string& name, const AgentStart& order, const Strings& more) {
  const Strings command = joined(joined({own_agent().string(), "--name=" + name}, order.options), more);
  return std::make_unique<SingleAgent>(name, ProcessOptions{.command = command, .input = order.key},
                                       Seconds(10));
}

std::unique_ptr<Starter> start_on(const std::string& host, const AgentStart& order,
                                  const LaunchOptions& options) {
  const Strings agent = joined(joined(remote_agent(options), order.options), {"--name=" + host});
  // ssh keeps the first value of an option, so the user's go first. Nobody could answer a prompt, and a
  // terminal would echo the key.
  const Strings command = joined(joined({"ssh"}, options.ssh_args.value),
                                 {"-T", "-oBatchMode=yes", "--", host, "exec " + shell_join(agent)});
  // A short grace: ssh may still be connecting, and ending it closes the agent's input just the same.
  return std::make_unique<SingleAgent>(
      host, ProcessOptions{.command = command, .input = order.key, .guarded = true}, Seconds(1));
}

}  // namespace

Starters start_plain(const AgentStart& order) {
  Starters starters;
  starters.push_back(start_here(host_name(), order, {}));
  return starters;
}

Starters start_local(const AgentStart& order, int nodes) {
  Starters starters;
  for (int part = 1; part <= nodes; ++part) {
    starters.push_back(
        start_here(fmt::format("local-{}", part), order, {fmt::format("--part={}/{}", part, nodes)}));
  }
  return starters;
}

Starters start_ssh(const AgentStart& order, int nodes, const LaunchOptions& options) {
  require_program("ssh", "ssh");
  Starters starters;
  for (const std::string& host : chosen_hosts(options)) {
    if (std::ssize(starters) < nodes) starters.push_back(start_on(host, order, options));
  }
  return starters;
}

}  // namespace coord::launch
