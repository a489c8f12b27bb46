#include "coordinator/schedule/absent_node.hpp"

#include <algorithm>

#include "coordinator/schedule/gpu_health.hpp"

namespace coord::schedule {
namespace {

/// The part of a condition that an offer alone can answer.
Condition about_offers(const Condition& when) {
  Condition part{.vendor = when.vendor, .arch = when.arch, .gpus = when.gpus, .label = when.label};
  for (const Condition& inner : when.all_of) part.all_of.push_back(about_offers(inner));
  for (const Condition& inner : when.any_of) part.any_of.push_back(about_offers(inner));
  for (const Condition& inner : when.none_of) {
    if (about_offers(inner) == inner) part.none_of.push_back(inner);
  }
  return part;
}

}  // namespace

AbsentNode::AbsentNode(const RunRecord& run, const Offer& offer) {
  const auto earlier = std::find_if(run.nodes.rbegin(), run.nodes.rend(), [&](const auto& node) {
    return node.second.left_at && node.second.name() == offer.name;
  });
  is_known_ = earlier != run.nodes.rend();
  Facts facts = is_known_ ? earlier->second.joined.facts : Facts{};
  facts.labels = offer.labels;
  alone_.add(0, offer, facts);
  for (const Device& device : offer.devices) {
    if (retirement_of(run, offer, device) != nullptr)
      alone_.set_state({0, device.index}, DeviceState::retired);
  }
}

bool AbsentNode::may_fit(Needs needs) const {
  if (!is_known_) needs.when = about_offers(needs.when);
  needs.nodes = 1;
  needs.only_on.clear();
  return alone_.suits(0, needs);
}

const Offer* only_absent_match(const Condition& when, const RunRecord& run,
                               const std::vector<Offer>& offers) {
  const Condition part = about_offers(when);
  const auto matches = [&](const Offer& offer) {
    Facts facts;
    facts.labels = offer.labels;
    return holds(part, {facts, offer.devices});
  };
  if (std::ranges::any_of(run.nodes, [&](const auto& node) { return matches(node.second.joined.offer); }))
    return nullptr;
  const auto found = std::ranges::find_if(offers, matches);
  return found == offers.end() ? nullptr : &*found;
}

}  // namespace coord::schedule
