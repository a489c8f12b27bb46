#include "coordinator/launch/launcher.hpp"

#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

AgentStart order_for(const LaunchOptions& options, Strings words, const CoordinatorContact& contact) {
  const Kind kind = chosen_kind(options);
  std::vector<wire::Address> addresses = contact.addresses;
  if (options.advertise.is_set() && !is_local(kind)) {
    const wire::Address named = wire::Address::parse(options.advertise.value);
    if (named.host != options.advertise.value)
      options.advertise.refuse("a host without a port, which --listen sets");
    addresses = {{.host = named.host, .port = addresses.front().port}};
  }
  // Nothing closes a pod's input.
  words.insert(words.end(),
               {"--once", kind == Kind::kubernetes ? "--connect-timeout=1m" : "--until-eof", "--quiet"});
  for (const wire::Address& address : addresses) words.push_back("--connect=" + address.text());
  if (!contact.agent_key.empty()) words.emplace_back("--key=-");
  if (options.workdir.is_set()) words.push_back("--workdir=" + options.workdir.value);
  return {.options = words, .key = contact.agent_key, .addresses = addresses, .listening = contact.listening};
}

}  // namespace

std::unique_ptr<Launcher> start_launcher(const LaunchOptions& options, NodeCount nodes, const Strings& offer,
                                         const CoordinatorContact& contact) {
  const AgentStart order = order_for(options, offer, contact);
  switch (chosen_kind(options)) {
    case Kind::plain:
      return std::make_unique<ProcessLauncher>(start_plain(order));
    case Kind::local:
      return std::make_unique<ProcessLauncher>(start_local(order, nodes.most));
    case Kind::ssh:
      return std::make_unique<ProcessLauncher>(start_ssh(order, nodes.most, options));
    case Kind::slurm:
      return start_slurm(order, nodes, options);
    case Kind::kubernetes:
      return start_kubernetes(order, nodes, options);
    case Kind::none:
      break;
  }
  return std::make_unique<ProcessLauncher>(Starters{});
}

}  // namespace coord::launch
