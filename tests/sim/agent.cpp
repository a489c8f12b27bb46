#include "tests/sim/agent.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace coord::sim {

Agent::Agent(const Story& story, Random& random, Passes& passes, std::size_t machine, int life, Seconds now)
    : story_(story),
      random_(random),
      passes_(passes),
      machine_(machine),
      offer_(story.offers[machine]),
      now_(now),
      link_client_(fmt::format("{}-{}", machine, life), {first_port}, false),
      slots_(offer_.slots()),
      // A driver tells of a fault once, so an agent that starts later knows nothing of it.
      notices_sick_gpu_at_(machine == 0 && story.driver_notices > now ? story.driver_notices : never) {
  start_afresh();
}

void Agent::start_afresh() {
  in_run_ = false;
  gpus_back_at_ = never;
  msg::Hello hello{.offer = offer_};
  if (knows_sick_gpu_) hello.sick[0] = "ECC";
  link_client_.open(hello, now_);
}

void Agent::send(msg::ToCoordinator message) {
  const auto* ended = std::get_if<msg::TestEnded>(&message);
  if (ended != nullptr && is_pass(ended->result.outcome) && story_.kind == Kind::coordinator_only)
    passes_.emplace_back(ended->attempt, ended->position);
  link_client_.send(message);
}

void Agent::reset_gpus() {
  tell_health(msg::Health::reset);
  gpus_back_at_ = now_ + random_.time(0.1, 3);
}

void Agent::tell_health(msg::Health health) {
  for (int device = knows_sick_gpu_ ? 1 : 0; device < std::ssize(offer_.devices); ++device)
    send(msg::DeviceHealth{device, health});
}

const char* Agent::gpu_fault(const Lease& lease) const {
  if (lease.devices.empty()) return nullptr;
  if (story_.first_gpu_is_sick && machine_ == 0 && lease.devices.front() == 0) return sick_failure;
  return gpus_back_at_ != never ? reset_failure : nullptr;
}

bool Agent::lacks_memory(const Lease& lease) const {
  if (lease.devices.empty()) return false;
  std::uint64_t wanted = 0;
  for (const Slot& slot : slots_) {
    if (slot.worker && slot.worker->assign().lease.devices == lease.devices)
      wanted += story_.file_of(slot.worker->assign().launch).device_bytes;
  }
  return wanted > offer_.devices[lease.devices.front()].memory_bytes.value_or(0);
}

void Agent::receive(Datagram datagram, Seconds now) {
  now_ = now;
  std::vector<wire::LinkEvent> events;
  const auto line = std::ranges::find_if(link_client_.lines(), [&](const auto& entry) {
    return entry.second.port == datagram.port && entry.second.connected;
  });
  if (line != link_client_.lines().end())
    link_client_.receive(line->first, std::move(datagram.frame), now, events);
  handle(events);
}

void Agent::drain() {
  draining_ = true;
  link_client_.drain();
}

/// As ZeroMQ does, it connects a new line at once, and tries the others from time to time.
void Agent::connect(const Network& network) {
  const bool is_due = now_ >= dial_at_;
  if (is_due) dial_at_ = now_ + Seconds(1);
  for (const auto& [id, line] : link_client_.lines()) {
    const auto [known, is_new] = listeners_.try_emplace(id);
    const int listener = network.listener_at(line.port);
    if (line.connected && listener != known->second) link_client_.on_disconnected(id, now_);
    if (line.connected || listener == 0 || !(is_new || is_due)) continue;
    known->second = listener;
    link_client_.on_connected(id);
  }
}

void Agent::handle(std::vector<wire::LinkEvent>& events) {
  for (wire::LinkEvent& event : events) {
    auto* message = std::get_if<msg::ToAgent>(&event);
    if (message == nullptr || std::holds_alternative<msg::End>(*message)) {
      stop_workers();
      return start_afresh();
    }
    on_message(*message);
  }
}

void Agent::on_message(msg::ToAgent& message) {
  std::visit(Overloaded{
                 [&](const msg::Begin&) {
                   in_run_ = true;
                   send(msg::Ready{{.python = "3", .packages = {{"pytest", "9"}}, .labels = offer_.labels}});
                 },
                 [&](msg::Assign& assign) {
                   Slot& slot = slots_.at(assign.lease.slot);
                   slot.waiting.push_back(std::move(assign));
                   advance_slot(slot);
                 },
                 [&](msg::Select& selection) {
                   if (Worker* worker = worker_of(selection.attempt))
                     worker->select(std::move(selection.tests), now_);
                 },
                 [&](const msg::Release& request) {
                   if (Worker* worker = worker_of(request.attempt)) worker->release(request, now_);
                 },
                 [&](const msg::Relay& relay) {
                   if (Worker* worker = worker_of(relay.attempt)) worker->on_relay(relay);
                 },
                 [&](const msg::Recall& recall) { withdraw(recall.attempt, false); },
                 [&](const msg::Cancel& cancel) { withdraw(cancel.attempt, true); },
                 [](const auto&) {},
             },
             message);
}

Worker* Agent::worker_of(AttemptId attempt) {
  for (Slot& slot : slots_) {
    if (slot.worker && slot.worker->assign().attempt == attempt) return &*slot.worker;
  }
  return nullptr;
}

void Agent::withdraw(AttemptId attempt, bool even_if_started) {
  if (Worker* worker = worker_of(attempt); worker != nullptr && even_if_started) worker->cancel(now_);
  for (Slot& slot : slots_) {
    if (std::erase_if(slot.waiting, [&](const msg::Assign& assign) { return assign.attempt == attempt; }) > 0)
      send(msg::Finished{attempt, msg::Ending::interrupted});
  }
}

void Agent::advance_slot(Slot& slot) {
  if (slot.worker) {
    slot.worker->advance(now_);
    if (!slot.worker->ending()) return;
    send(msg::Finished{slot.worker->assign().attempt, *slot.worker->ending()});
    slot.worker.reset();
  }
  if (slot.waiting.empty()) return;
  slot.worker.emplace(story_, random_, static_cast<Machine&>(*this), std::move(slot.waiting.front()), now_);
  slot.waiting.erase(slot.waiting.begin());

  std::vector<const msg::Assign*> running;
  for (const Slot& each : slots_) {
    if (each.worker) running.push_back(&each.worker->assign());
  }
  check_leases(story_, offer_, running);
}

/// The real agent waits for them too, and meanwhile does nothing else.
void Agent::stop_workers() {
  const Seconds now = now_;
  for (Slot& slot : slots_) {
    slot.waiting.clear();
    if (slot.worker) slot.worker->cancel(now);
    for (advance_slot(slot); slot.worker; advance_slot(slot)) now_ = slot.worker->wake_at();
    now_ = now;
  }
}

void Agent::advance(Network& network, Seconds now) {
  now_ = now;
  std::vector<wire::LinkEvent> events;
  link_client_.expire(now, events);
  handle(events);
  connect(network);
  if (now >= gpus_back_at_) {
    gpus_back_at_ = never;
    tell_health(msg::Health::ready);
  }
  if (in_run_ && now >= notices_sick_gpu_at_) {
    notices_sick_gpu_at_ = never;
    knows_sick_gpu_ = true;
    send(msg::DeviceHealth{0, msg::Health::sick, "ECC"});
  }
  for (Slot& slot : slots_) advance_slot(slot);
  for (auto& [line, frame] : link_client_.flush(now))
    network.send({machine_, Direction::to_coordinator, std::move(frame), link_client_.lines().at(line).port},
                 now);
}

Seconds Agent::wake_at() const {
  Seconds soonest = std::min({link_client_.wake_at(now_), gpus_back_at_, dial_at_});
  for (const Slot& slot : slots_) {
    if (slot.worker) soonest = std::min(soonest, slot.worker->wake_at());
  }
  return soonest;
}

}  // namespace coord::sim
