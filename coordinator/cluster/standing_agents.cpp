#include "coordinator/cluster/standing_agents.hpp"

#include <algorithm>

namespace coord::cluster {
namespace {

using wire::Demand;

/// An agent connects within a second of a run's start, or of its own.
constexpr Seconds time_to_ask{3};
/// From a drained agent's last word to its successor's first. It looks at its GPUs in between.
constexpr Seconds time_to_restart{30};
/// An offer does not tell all, so two agents might otherwise take turns for ever.
constexpr int most_invitations = 5;
constexpr std::size_t most_refusals_said = 5;
/// Reviews are kept this far apart for each agent, which bounds their share of the loop's time.
constexpr Seconds review_gap_per_agent{0.0005};
constexpr Seconds longest_review_gap{0.5};
constexpr Seconds time_before_saying{1};
constexpr Seconds time_between_saying{5};

/// All that the plan, or the size of a lease, takes from an agent.
Strings gpu_kinds(const Offer& offer) {
  Strings kinds;
  for (const Device& device : offer.devices)
    kinds.push_back(fmt::format("{} {}", name_of(device.vendor), device.arch));
  std::ranges::sort(kinds);
  return kinds;
}

}  // namespace

void StandingAgents::on_seen(wire::AgentSeen seen, Seconds now) {
  if (!is_sound(seen.hello.offer)) return link_server_.set_demand(seen.agent, Demand::none);
  Agent& agent = agents_[seen.agent];
  if (seen.presence.draining) draining_.insert(seen.agent);
  if (settings_.launched) return;

  if (agent.seen_at == -never) {
    agent.first_seen_at = newest_at_ = now;
    link_server_.set_demand(seen.agent, Demand::none);
  }
  if (seen.hello.session != agent.hello.session) review_at_ = now;
  const NarrowedOffer gpus(seen.hello.offer, settings_.choice);
  agent.hello = std::move(seen.hello);
  agent.hello.offer = gpus.offer();
  agent.presence = std::move(seen.presence);
  agent.seen_at = now;
  agent.suits = !gpus.refusal();
  if (agent.suits) return note_offer(agent.hello.offer);
  last_refusal_ = fmt::format("{}: {}", agent.hello.offer.name, *gpus.refusal());
  if (!reviewed_.started && refusals_.size() < most_refusals_said && refusals_.insert(*gpus.refusal()).second)
    io_.say("Passing over " + last_refusal_);
}

void StandingAgents::on_hello(NodeId node, const msg::Hello& hello, Seconds now) {
  Agent& agent = agents_[wire::agent_of(hello.session)];
  note_offer(hello.offer);
  agent.node = node;
  agent.joined_at = now;
  if (agent.invited) ++agent.invitations_taken;
  review_at_ = now;
}

void StandingAgents::on_ready(NodeId node, Seconds now) {
  const Agent& agent = agents_.at(wire::agent_of(admission_.members().at(node).hello.session));
  time_to_join_ = std::min(time_to_join_, now - agent.joined_at);
}

void StandingAgents::on_left(Seconds now) {
  if (!settings_.launched) review_at_ = wake_at_ = now;
}

void StandingAgents::note_offer(const Offer& offer) { offers_[offer.name] = offer; }

std::vector<Offer> StandingAgents::offers() const {
  std::vector<Offer> all;
  all.reserve(offers_.size());
  for (const auto& [name, offer] : offers_) all.push_back(offer);
  return all;
}

bool StandingAgents::is_member(const Agent& agent) const {
  return agent.node && admission_.members().contains(*agent.node);
}

bool StandingAgents::serves_another(const Agent& agent) const {
  const std::string& served = agent.presence.serving.id;
  return !is_member(agent) && !served.empty() && served != link_server_.ticket().id;
}

/// One that drains is as good as busy, since it comes back as a new agent.
bool StandingAgents::could_serve(const std::string& id, const Agent& agent, Seconds now) const {
  if (!agent.suits) return false;
  if (draining_.contains(id)) return agent.presence.restarts && now < agent.seen_at + time_to_restart;
  return now < agent.seen_at + wire::presence_lifetime && !link_server_.is_barred(id);
}

std::vector<const StandingAgents::Agent*> StandingAgents::candidates(Seconds now) const {
  std::map<std::string_view, Seconds> newest_of_name;
  for (const auto& [id, agent] : agents_) {
    Seconds& newest = newest_of_name.try_emplace(agent.hello.offer.name, -never).first->second;
    newest = std::max(newest, agent.first_seen_at);
  }
  std::vector<const Agent*> found;
  for (const auto& [id, agent] : agents_) {
    // One that has been silent since another of its name came may have been restarted as that one.
    if (could_serve(id, agent, now) && agent.seen_at >= newest_of_name[agent.hello.offer.name])
      found.push_back(&agent);
  }
  return found;
}

void StandingAgents::review(const schedule::Scheduler* scheduler, const Handovers* handovers, Seconds now) {
  if (settings_.launched || agents_.empty()) return;
  const Situation situation{admission_.members().size(), link_server_.has_room(), scheduler != nullptr,
                            scheduler != nullptr && scheduler->running()};
  // A run in which nothing runs may end on this answer, so it must be fresh.
  const bool may_end = situation.started && !situation.running;
  if (std::exchange(reviewed_, situation) == situation && now < review_at_ && !may_end) {
    wake_at_ = review_at_;
    return;
  }
  review_at_ = now + std::min(review_gap_per_agent * agents_.size(), longest_review_gap);
  wake_at_ = now + longest_review_gap;

  const std::vector<const Agent*> usable = candidates(now);
  std::set<Strings> kinds;
  for (const auto& [node, member] : admission_.members()) {
    if (scheduler == nullptr) kinds.insert(gpu_kinds(member.hello.offer));
  }
  count_ = static_cast<int>(usable.size());
  busy_like_members_ = static_cast<int>(std::ranges::count_if(usable, [&](const Agent* agent) {
    return !kinds.empty() && serves_another(*agent) && kinds.contains(gpu_kinds(agent->hello.offer));
  }));
  // A run that asks for more agents than there are must not keep them from the others.
  can_start_ = count_ >= settings_.min_nodes || now < newest_at_ + time_to_ask;

  has_rivals_ = std::ranges::any_of(admission_.members(),
                                    [&](const auto& member) { return is_wanted_elsewhere(member.first); });

  awaits_one_ = false;
  for (auto& [id, agent] : agents_) {
    if (agent.seen_at == -never) continue;  // It has only greeted.
    const bool has_restarted = draining_.contains(id) && std::ranges::count(usable, &agent) == 0;
    const bool may_come = could_serve(id, agent, now) && !is_member(agent) && !has_restarted;
    announce(id, agent, may_come ? need_for(agent, scheduler, handovers, now) : Need::none, now);
  }
  if (scheduler == nullptr && count_ < settings_.min_nodes) awaits_one_ = false;
  describe_queue(now);
}

StandingAgents::Need StandingAgents::need_for(const Agent& agent, const schedule::Scheduler* scheduler,
                                              const Handovers* handovers, Seconds now) const {
  const Offer& offer = agent.hello.offer;
  if (handovers != nullptr && handovers->awaits(agent.hello)) return Need::awaited_even_if_full;
  if (scheduler == nullptr)
    return !link_server_.has_room() ? Need::none : can_start_ ? Need::awaited : Need::if_spare;

  const schedule::NodeNeeds needs = scheduler->node_needs();
  const bool brings_first_gpus = !offer.devices.empty() && needs.lacks_gpus();
  if (!link_server_.has_room()) {
    const bool all_work = admission_.count(Admission::Stage::working) == std::ssize(admission_.members());
    const bool may_replace_one =
        all_work && agent.invitations_taken < most_invitations &&
        (brings_first_gpus || (scheduler->stranded() && needs.has_work_only_for(offer)));
    return may_replace_one ? Need::awaited_even_if_full : Need::none;
  }
  if (brings_first_gpus) return Need::awaited;
  if (needs.has_work_for(offer, time_to_join_, now))
    return scheduler->stranded() ? Need::awaited : Need::has_work;
  return agent.node ? Need::none : Need::if_spare;
}

void StandingAgents::announce(const std::string& id, Agent& agent, Need need, Seconds now) {
  agent.invited = need == Need::awaited_even_if_full;
  if (agent.invited) {
    link_server_.invite(id);
  } else {
    link_server_.set_demand(id, need == Need::none       ? Demand::none
                                : need == Need::if_spare ? Demand::if_spare
                                                         : Demand::wanted);
  }
  if (need < Need::awaited) return agent.due_by.reset();
  // One that is free and yet does not come is not waited for without end.
  if (!agent.due_by || serves_another(agent) || draining_.contains(id))
    agent.due_by = now + wire::presence_lifetime;
  awaits_one_ = awaits_one_ || now < *agent.due_by;
}

void StandingAgents::describe_queue(Seconds now) {
  const wire::Claim own{link_server_.ticket(), Demand::wanted};
  std::set<std::string> served;
  std::set<wire::Claim, decltype(&wire::goes_before)> ahead(wire::goes_before);
  for (const auto& [id, agent] : agents_) {
    if (!agent.due_by || !serves_another(agent)) continue;
    served.insert(wire::describe_run(agent.presence.serving));
    for (const wire::Claim& claim : agent.presence.claims) {
      if (wire::goes_before(claim, own)) ahead.insert(claim);
    }
  }
  if (served.empty()) {
    queue_text_.clear();
    say_at_ = never;
    return;
  }
  Strings waiting;
  for (const wire::Claim& claim : ahead) {
    if (std::string run = wire::describe_run(claim.run); !served.contains(run))
      waiting.push_back(std::move(run));
  }
  queue_text_ =
      fmt::format("The agents are busy with {}. {}", join({served.begin(), served.end()}, ", "),
                  waiting.empty() ? "This run is next."
                                  : fmt::format("Waiting ahead of this run: {}.", join(waiting, ", ")));
  if (say_at_ == never) say_at_ = now + time_before_saying;
  if (now < say_at_ || std::exchange(said_, queue_text_) == queue_text_) return;
  say_at_ = now + time_between_saying;
  io_.say(queue_text_);
}

bool StandingAgents::misses_one() const {
  return std::ranges::any_of(agents_, [](const auto& agent) { return agent.second.due_by.has_value(); });
}

bool StandingAgents::all_have_asked(Seconds now) const { return now >= listening_since_ + time_to_ask; }

const wire::Claim* StandingAgents::first_rival(NodeId node) const {
  const Agent& agent = agents_.at(wire::agent_of(admission_.members().at(node).hello.session));
  for (const wire::Claim& claim : agent.presence.claims) {
    if (claim.run.id != link_server_.ticket().id) return &claim;
  }
  return nullptr;
}

bool StandingAgents::is_wanted_elsewhere(NodeId node) const {
  const wire::Claim* rival = first_rival(node);
  return rival != nullptr && rival->demand == Demand::wanted;
}

bool StandingAgents::is_wanted_ahead(NodeId node) const {
  const wire::Claim* rival = first_rival(node);
  const bool has_prospects = reviewed_.started ? awaits_one_ : can_start_;
  return rival != nullptr && (!reviewed_.started || rival->demand == Demand::wanted) &&
         wire::goes_before(*rival,
                           {link_server_.ticket(), has_prospects ? Demand::wanted : Demand::if_spare});
}

std::vector<NodeId> StandingAgents::draining() const {
  std::vector<NodeId> nodes;
  for (const std::string& id : draining_) {
    if (const Agent& agent = agents_.at(id); is_member(agent)) nodes.push_back(*agent.node);
  }
  return nodes;
}

}  // namespace coord::cluster
