#include "coordinator/launch/launcher.hpp"

#include <algorithm>
#include <csignal>

#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

AgentStart order_for(const LaunchOptions& options, Strings words, const CoordinatorContact& contact) {
  words.insert(words.end(), {"--once", "--until-eof", "--quiet"});
  for (const wire::Address& address : contact.addresses) words.push_back("--connect=" + address.text());
  if (!contact.agent_key.empty()) words.emplace_back("--key=-");
  if (options.workdir.is_set()) words.push_back("--workdir=" + options.workdir.value);
  return {.options = words, .key = contact.agent_key};
}

Starters start_agents(const LaunchOptions& options, int nodes, const AgentStart& order) {
  switch (chosen_kind(options)) {
    case Kind::plain:
      return start_plain(order);
    case Kind::local:
      return start_local(order, nodes);
    case Kind::ssh:
      return start_ssh(order, nodes, options);
    case Kind::slurm:
      return start_slurm(order, nodes, options);
    case Kind::none:
      break;
  }
  return {};
}

}  // namespace

Launcher::Launcher(const LaunchOptions& options, int nodes, const Strings& offer,
                   const CoordinatorContact& contact)
    : starters_(start_agents(options, nodes, order_for(options, offer, contact))) {}

Launcher::~Launcher() {
  for (const auto& starter : starters_) starter->process().close_input();

  const Seconds closed = monotonic_now();
  for (const auto& starter : starters_) {
    Child& child = starter->process().child();
    if (!child.wait(closed + starter->grace() - monotonic_now())) child.signal(SIGTERM);
  }

  // srun needs this time to cancel its job. Whatever still runs afterwards is killed with its owner.
  const Seconds deadline = monotonic_now() + Seconds(10);
  for (const auto& starter : starters_) starter->process().child().wait(deadline - monotonic_now());
}

std::vector<int> Launcher::descriptors() const {
  std::vector<int> descriptors;
  for (const auto& starter : starters_) starter->process().add_descriptors(descriptors);
  return descriptors;
}

std::vector<LaunchEvent> Launcher::take_events() {
  std::vector<LaunchEvent> news;
  for (const auto& starter : starters_) starter->take_events(news);
  return news;
}

bool Launcher::queueing() const {
  return std::ranges::any_of(starters_, [](const auto& starter) { return starter->queueing(); });
}

std::optional<int> Launcher::agents_left() const {
  if (starters_.empty()) return std::nullopt;
  int left = 0;
  for (const auto& starter : starters_) left += starter->agents_left();
  return left;
}

}  // namespace coord::launch
