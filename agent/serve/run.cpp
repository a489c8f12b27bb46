#include "agent/serve/run.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::serve {
namespace {

bool is_for_preparer(const msg::ToAgent& message) {
  return std::holds_alternative<msg::Sync>(message) || std::holds_alternative<msg::Blob>(message) ||
         std::holds_alternative<msg::Begin>(message) || std::holds_alternative<msg::Verify>(message) ||
         std::holds_alternative<msg::Examine>(message);
}

int checked_slot(const Lease& lease, const Offer& offer) {
  const auto is_offered = [&](int device) { return device >= 0 && device < std::ssize(offer.devices); };
  if (lease.slot < 0 || lease.slot >= offer.slots() || !std::ranges::all_of(lease.devices, is_offered)) {
    throw Error("the coordinator leased a slot or GPU that is not on offer");
  }
  return lease.slot;
}

}  // namespace

Run::Run(const AgentContext& agent_context, std::unique_ptr<devices::Monitor> monitor)
    : agent_context_(agent_context),
      monitor_(std::move(monitor)),
      preparer_(agent_context_, *monitor_, outbox_) {
  monitor_->begin_run([this](msg::ToCoordinator message) { outbox_.send(std::move(message)); });
}

Run::~Run() { stop(); }

void Run::stop() {
  outbox_.close();
  monitor_->stop();
  preparer_.inbox().close();
  for (const auto& [number, slot] : slots_) slot->inbox().close();
}

std::vector<msg::ToCoordinator> Run::finish() {
  outbox_.lift_bound();
  monitor_->stop();
  for (const auto& [number, slot] : slots_) slot->inbox().close();
  slots_.clear();
  return outbox_.take();
}

void Run::on_message(msg::ToAgent message) {
  if (is_for_preparer(message)) {
    preparer_.inbox().post(std::move(message));
  } else if (context_ == nullptr) {
    early_.push_back(std::move(message));
  } else {
    route(std::move(message));
  }
}

void Run::route(msg::ToAgent message) try {
  const Offer& offer = agent_context_.machine.offer();
  std::optional<int> slot;
  if (const auto* assign = std::get_if<msg::Assign>(&message)) {
    slot = slot_of_[assign->attempt] = checked_slot(assign->lease, offer);
  } else if (const auto* warm = std::get_if<msg::Warm>(&message)) {
    slot = checked_slot(warm->lease, offer);
  } else if (const auto subject = jobs::subject_of_note(message)) {
    if (const auto found = slot_of_.find(*subject); found != slot_of_.end()) slot = found->second;
  } else {
    // A listing goes where a server is already coming up.
    slot = slots_.empty() ? std::min(offer.gpu_slots(), offer.slots() - 1) : slots_.begin()->first;
  }
  if (slot) post(*slot, std::move(message));
} catch (const std::exception& error) {
  answers_.emplace_back(msg::Unfit{.reason = error.what()});
}

void Run::post(int slot, msg::ToAgent message) {
  if (!slots_.contains(slot)) slots_.emplace(slot, std::make_unique<jobs::Slot>(*context_, slot));
  if (auto answer = slots_[slot]->inbox().post(std::move(message))) answers_.push_back(std::move(*answer));
}

std::vector<msg::ToCoordinator> Run::take_messages() {
  std::vector<msg::ToCoordinator> messages = outbox_.take();
  if (context_ == nullptr && preparer_.context() != nullptr) {
    context_ = preparer_.context();
    for (msg::ToAgent& message : std::exchange(early_, {})) route(std::move(message));
  }
  std::ranges::move(std::exchange(answers_, {}), std::back_inserter(messages));
  for (const msg::ToCoordinator& message : messages) {
    if (const auto* finished = std::get_if<msg::Finished>(&message)) slot_of_.erase(finished->attempt);
  }
  return messages;
}

}  // namespace coord::serve
