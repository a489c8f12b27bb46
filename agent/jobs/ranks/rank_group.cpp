#include "agent/jobs/ranks/rank_group.hpp"

#include "agent/jobs/ranks/meeting_place.hpp"

namespace coord::jobs::ranks {

RankGroup::RankGroup(AttemptPoller& poller, const SlotContext& slot_context, const msg::Assign& assign,
                     Sweep sweep)
    : poller_(poller),
      slot_context_(slot_context),
      assign_(assign),
      sweep_(std::move(sweep)),
      merger_(assign),
      state_(assign, poller.now()) {}

std::optional<NodeGroup> RankGroup::meet() {
  if (assign_.node_count == 1) return NodeGroup{};
  const std::string& coordinator = slot_context_.run().coordinator_host;
  if (is_lead()) {
    orders_.emplace_back(order::Start{own_address(coordinator), slot_context_.port()});
    poller_.send(msg::Relay{.attempt = assign_.attempt, .bytes = encode_order(orders_.back())});
  }
  for (; orders_.empty() && !poller_.cancelled(); take_relays()) poller_.wait(never);
  cancelled_ = poller_.cancelled();
  if (cancelled_) return std::nullopt;
  const auto* start = std::get_if<order::Start>(&orders_.front());
  if (start == nullptr) throw Error("node 0 could not start");
  const NodeGroup group{assign_.node_rank, assign_.node_count, lead_address(start->address, coordinator),
                        start->port};
  orders_.pop_front();
  return group;
}

void RankGroup::run(LocalRanks& local) { loop(&local); }

void RankGroup::fail(Result error) {
  pass_on(news::Ended{.node = slot_context_.run().node,
                      .reports = {{assign_.attempt, file_case(assign_.launch.file), std::move(error)}}});
  loop(nullptr);
}

void RankGroup::loop(LocalRanks* local) {
  state_ = AttemptState(assign_, poller_.now());  // The setup commands have time limits of their own.
  while (true) {
    if (poller_.cancelled() && !std::exchange(cancelled_, true)) orders_ = {order::Stop{}};
    if (local != nullptr) {
      const bool is_over = local->is_over();
      if (is_over) {
        sweep_(local->ended_well());
        local->finish();
      }
      for (News& news : local->take_news()) pass_on(std::move(news));
      if (is_over) local = nullptr;
    }
    take_relays();
    const bool leads = is_lead() && !cancelled_;
    if (leads) lead();
    if (local == nullptr && (!leads || merger_.done())) return leads ? conclude() : void();

    const bool is_timed = leads && assign_.launch.collects() && !merger_.in_trouble();
    const Seconds deadline =
        std::min(leads ? merger_.deadline() : never, is_timed ? state_.deadline() : never);
    if (local == nullptr) {
      poller_.wait(deadline);
      continue;
    }
    for (const Order& order : std::exchange(orders_, {})) local->obey(order);
    local->wait(deadline);
  }
}

void RankGroup::take_relays() {
  for (const msg::ToAgent& note : poller_.take_notes()) {
    const auto* relay = std::get_if<msg::Relay>(&note);
    if (relay == nullptr || cancelled_) continue;
    if (is_lead()) {
      merger_.on_news(relay->from, decode_news(relay->bytes), poller_.now());
    } else {
      orders_.push_back(decode_order(relay->bytes));
    }
  }
}

void RankGroup::pass_on(News news) {
  if (cancelled_) return;
  if (is_lead()) return merger_.on_news(0, std::move(news), poller_.now());
  // If a GPU here is to blame for a failure, the coordinator must know that before the lead reports it.
  poller_.sample_devices();
  poller_.send(msg::Relay{.attempt = assign_.attempt, .bytes = encode_news(news)});
}

void RankGroup::lead() {
  merger_.on_time(poller_.now());
  apply_effects();
  if (!assign_.launch.collects() || merger_.in_trouble() || merger_.done() ||
      poller_.now() < state_.deadline())
    return;
  merger_.on_fault(state_.timeout_error());
  apply_effects();
}

void RankGroup::apply_effects() {
  const Overloaded apply{
      [&](runners::WorkerEvent& event) { state_.on_event(std::move(event), poller_.now()); },
      [&](msg::Reported& reported) { poller_.send(std::move(reported)); },
      [&](Order& order) {
        if (assign_.node_count > 1)
          poller_.send(msg::Relay{.attempt = assign_.attempt, .bytes = encode_order(order)});
        orders_.push_back(std::move(order));
      }};
  for (MergerEffect& effect : merger_.take_effects()) {
    std::visit(apply, effect);
    // The merger decides when the ranks stop, so signals are not taken from here.
    for (Effect& own : state_.take_effects()) {
      if (auto* message = std::get_if<msg::ToCoordinator>(&own)) poller_.send(std::move(*message));
    }
  }
}

void RankGroup::conclude() {
  std::optional<Result> error = merger_.conclude(state_.whereabouts());
  apply_effects();
  if (!error) return;
  poller_.send_output(error->text.empty() ? "" : error->text + "\n");
  poller_.send(state_.last_word(std::move(*error), poller_.now()));
}

void RankGroup::add_to(msg::Finished& finished) const {
  if (cancelled_) finished.ending = msg::Ending::interrupted;
  finished.usage.startup = state_.usage().startup;
}

}  // namespace coord::jobs::ranks
