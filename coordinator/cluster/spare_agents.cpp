#include "coordinator/cluster/spare_agents.hpp"

namespace coord::cluster {
namespace {

/// An agent connects within a second, and then asks once a second.
constexpr Seconds time_to_ask{3};
/// An offer does not tell all, so two agents might otherwise take turns for ever.
constexpr int most_invitations = 5;

}  // namespace

void SpareAgents::note(const std::string& agent, Offer offer, Seconds now) {
  Spare& spare = spares_[agent];
  spare.offer = std::move(offer);
  spare.asked_at = now;
}

void SpareAgents::on_hello(const msg::Hello& hello) {
  const std::string agent = wire::agent_of(hello.session);
  if (invited_ == agent) invited_.reset();
  if (const auto spare = spares_.find(agent); spare != spares_.end()) spare->second.asked_at = -never;
}

void SpareAgents::invite_one(const std::function<bool(const Offer&)>& wanted, Seconds now) {
  if (awaits_one(now)) return;
  for (auto& [agent, spare] : spares_) {
    if (now > spare.asked_at + time_to_ask || spare.invitations == most_invitations || !wanted(spare.offer))
      continue;
    ++spare.invitations;
    invited_ = agent;
    invited_until_ = now + time_to_ask;
    return link_server_.invite(agent);
  }
}

bool SpareAgents::all_have_asked(Seconds now) const { return now >= listening_since_ + time_to_ask; }

}  // namespace coord::cluster
