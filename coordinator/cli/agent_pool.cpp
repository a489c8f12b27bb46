#include "coordinator/cli/agent_pool.hpp"

#include "common/base/user.hpp"

namespace coord::commands {

AgentPool::AgentPool(const RunOptions& options, Say say)
    : options_(options),
      say_(std::move(say)),
      kind_(launch::chosen_kind(options.launch)),
      nodes_(launch::node_count(options.launch)),
      // A child's death shows at once, and a Ctrl-Z or a sleeping laptop should not cost it the run.
      node_timeout_(kind_ == launch::Kind::plain ? never : Seconds(30)) {
  if (options.cluster.node_timeout.is_set()) node_timeout_ = options.cluster.node_timeout.value;
  if (node_timeout_ < Seconds(0.1)) options.cluster.node_timeout.refuse("at least 0.1s");
  if (launch::is_local(kind_)) {
    listener_.emplace(wire::Address{.path = socket_folder_.emplace().path() / "link"}, std::nullopt,
                      wire::ServedBy::launched_agents);
    return;
  }
  const wire::Address address = wire::Address::parse(options.cluster.link.listen);
  // Whoever can read a pod's Secret must not learn the key of other runs.
  key_ = kind_ == launch::Kind::kubernetes
             ? wire::ClusterKey::parse(wire::ClusterKey::generate(), "a new key")
             : load_key(options.cluster.link, say_);
  listener_.emplace(address, key_,
                    kind_ == launch::Kind::none         ? wire::ServedBy::standing_agents
                    : kind_ == launch::Kind::kubernetes ? wire::ServedBy::agents_with_own_key
                                                        : wire::ServedBy::launched_agents);
}

void AgentPool::start(const Strings& offer, NodeId first_node, const std::string& id, Seconds since) {
  const auto addresses = launch::reachable_addresses(listener_->address());
  link_server_.emplace(nodes_, node_timeout_, first_node);
  link_server_->enter_queue({id, user_name(), options_.cluster.priority, since}, kind_ != launch::Kind::none);
  launcher_ = launch::start_launcher(options_.launch, {options_.cluster.least_of(nodes_), nodes_}, offer,
                                     {addresses, key_ ? key_->agent_text() : "", listener_->address()});
  if (kind_ != launch::Kind::none) return;
  if (listener_->first_port_is_foreign()) {
    say_(fmt::format(
        "A run with another cluster key has port {}. Only agents with this run's key will serve it.",
        listener_->first_address().port));
  }
  Strings command{"coord-agent", "--connect",
                  launch::reachable_addresses(listener_->first_address()).front().text()};
  if (const auto& key = options_.cluster.link.key) {
    const fs::path lesser = wire::agent_key_file(*key);
    command.insert(command.end(), {"--key", fs::absolute(fs::exists(lesser) ? lesser : fs::path(*key))});
  }
  say_(fmt::format("Waiting for {}. Start each with:\n  {}", counted(nodes_, "agent"), shell_join(command)));
}

void AgentPool::see_off(Seconds origin) {
  const auto now = [&] { return monotonic_now() - origin; };
  const Seconds deadline = now() + Seconds(2);
  while (!link_server_->empty() && now() < deadline && launcher_->agents_left() != 0) {
    listener_->wait({}, std::min(deadline, link_server_->wake_at()) - now()).pass_to(*link_server_, now());
    listener_->send(link_server_->flush(now()));
  }
}

}  // namespace coord::commands
