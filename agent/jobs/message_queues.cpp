#include "agent/jobs/message_queues.hpp"

#include <algorithm>

#include <sys/eventfd.h>

#include "common/base/error.hpp"

namespace coord::jobs {
namespace {

std::size_t text_bytes(const Result& result) {
  return result.message.size() + result.text.size() + result.out.size() + result.err.size();
}

std::size_t weight_of(const msg::ToCoordinator& message) {
  const Overloaded payload{[](const msg::Output& output) { return output.bytes.size(); },
                           [](const msg::FilePiece& piece) { return piece.bytes.size(); },
                           [](const msg::Relay& relay) { return relay.bytes.size(); },
                           [](const msg::TestEnded& ended) { return text_bytes(ended.result); },
                           [](const msg::Reported& reported) { return text_bytes(reported.result); },
                           [](const auto&) { return std::size_t{0}; }};
  return sizeof message + std::visit(payload, message);
}

}  // namespace

Wakeup::Wakeup() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!fd_) throw Error("cannot make an eventfd: {}", errno_text());
}

void Wakeup::ring() const { ::eventfd_write(fd(), 1); }

void Wakeup::silence() const {
  eventfd_t rings = 0;
  ::eventfd_read(fd(), &rings);
}

Seconds Outbox::send(msg::ToCoordinator message) {
  std::unique_lock lock(mutex_);
  Seconds waited{};
  if (bytes_ >= capacity_bytes) {
    const Seconds since = monotonic_now();
    has_room_.wait(lock, [&] { return bytes_ < capacity_bytes || !bounded_ || closed_; });
    waited = monotonic_now() - since;
  }
  if (closed_) return waited;
  bytes_ += weight_of(message);
  messages_.push_back(std::move(message));
  const bool is_first = messages_.size() == 1;
  lock.unlock();
  if (is_first) wakeup_.ring();
  return waited;
}

std::vector<msg::ToCoordinator> Outbox::take() {
  wakeup_.silence();
  const std::lock_guard lock(mutex_);
  bytes_ = 0;
  has_room_.notify_all();
  return std::exchange(messages_, {});
}

void Outbox::lift_bound() {
  const std::lock_guard lock(mutex_);
  bounded_ = false;
  has_room_.notify_all();
}

void Outbox::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_room_.notify_all();
}

std::optional<AttemptId> subject_of_note(const msg::ToAgent& message) {
  if (const auto* select = std::get_if<msg::Select>(&message)) return select->attempt;
  if (const auto* release = std::get_if<msg::Release>(&message)) return release->attempt;
  if (const auto* recall = std::get_if<msg::Recall>(&message)) return recall->attempt;
  if (const auto* cancel = std::get_if<msg::Cancel>(&message)) return cancel->attempt;
  if (const auto* relay = std::get_if<msg::Relay>(&message)) return relay->attempt;
  return std::nullopt;
}

std::optional<msg::ToCoordinator> Inbox::post(msg::ToAgent message) {
  const std::lock_guard lock(mutex_);
  const auto subject = subject_of_note(message);
  if (!subject) {
    work_.push_back(std::move(message));
    has_work_.notify_one();
    return std::nullopt;
  }
  const auto queued = std::ranges::find_if(work_, [&](const msg::ToAgent& work) {
    const auto* assign = std::get_if<msg::Assign>(&work);
    return assign != nullptr && assign->attempt == *subject;
  });
  if (queued == work_.end() || std::holds_alternative<msg::Relay>(message)) {
    notes_.push_back(std::move(message));
    wakeup_.ring();
    return std::nullopt;
  }
  if (std::holds_alternative<msg::Release>(message)) return msg::Released{.attempt = *subject};
  work_.erase(queued);
  return msg::Finished{.attempt = *subject, .ending = msg::Ending::interrupted};
}

void Inbox::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  has_work_.notify_one();
  wakeup_.ring();
}

std::optional<msg::ToAgent> Inbox::next() {
  std::unique_lock lock(mutex_);
  has_work_.wait(lock, [&] { return closed_ || !work_.empty(); });
  if (closed_) return std::nullopt;
  msg::ToAgent work = std::move(work_.front());
  work_.pop_front();
  return work;
}

std::vector<msg::ToAgent> Inbox::take_notes(std::optional<AttemptId> attempt) {
  const std::lock_guard lock(mutex_);
  wakeup_.silence();
  std::erase_if(notes_, [&](const msg::ToAgent& note) { return subject_of_note(note) != attempt; });
  return std::exchange(notes_, {});
}

bool Inbox::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

}  // namespace coord::jobs
