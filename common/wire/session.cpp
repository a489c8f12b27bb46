#include "common/wire/session.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"

namespace coord::wire {
namespace {

constexpr std::size_t frame_target_bytes = std::size_t{256} << 10U;
/// Bounds what one peer can pile up in the other's socket.
constexpr std::size_t window_bytes = std::size_t{2} << 20U;

}  // namespace

void Session::check_size(const std::string& message) {
  if (message.size() > limits::message_bytes) {
    throw Error("a message of {} is over the limit of {}", format_bytes(message.size()),
                format_bytes(limits::message_bytes));
  }
}

void Session::queue(std::string message) {
  check_size(message);
  backlog_bytes_ += message.size();
  outbox_.push_back(std::move(message));
}

Strings Session::receive(Frame frame, Seconds now) {
  heard_at_ = now;
  acknowledge(frame.received);
  // Each frame behind a gap asks anew, and one rewind serves them all.
  if (frame.missing && now - rewound_at_ >= heartbeat_interval()) {
    rewound_at_ = now;
    rewind();
  }
  if (frame.first > received_) {
    saw_gap_ = true;
    // With a gap in each direction, answers to mere answers would never end. The next frame tells of it.
    owes_answer_ = owes_answer_ || !frame.missing || !frame.messages.empty();
    return {};
  }
  owes_answer_ = owes_answer_ || !frame.messages.empty();
  const auto known = std::min<std::uint64_t>(received_ - frame.first, frame.messages.size());
  frame.messages.erase(frame.messages.begin(), frame.messages.begin() + static_cast<std::ptrdiff_t>(known));
  received_ += frame.messages.size();
  return std::move(frame.messages);
}

std::optional<Frame> Session::next_frame(Seconds now) {
  Frame frame{.first = sent_, .received = received_, .missing = saw_gap_};
  for (std::size_t size = 0; sent_ - acknowledged_ < outbox_.size(); ++sent_) {
    if (size >= frame_target_bytes || flying_bytes_ >= window_bytes) break;
    const std::string& message = frame.messages.emplace_back(outbox_[sent_ - acknowledged_]);
    size += message.size();
    flying_bytes_ += message.size();
  }
  if (frame.messages.empty() && !owes_answer_ && now < heartbeat_due()) return std::nullopt;
  spoke_at_ = now;
  saw_gap_ = owes_answer_ = false;
  return frame;
}

void Session::rewind() {
  sent_ = acknowledged_;
  flying_bytes_ = 0;
}

bool Session::expired(Seconds now) {
  const Seconds gap = now - std::max(std::exchange(checked_at_, now), heard_at_);
  heard_at_ += std::max(gap - patience_ / 2, Seconds(0));
  return now >= expires_at();
}

Seconds Session::heartbeat_interval() const { return std::clamp(patience_ / 8, Seconds(0.02), Seconds(1)); }

void Session::acknowledge(std::uint64_t count) {
  if (count > acknowledged_ + outbox_.size())
    throw Error("a frame acknowledges messages that were never sent");
  for (; acknowledged_ < count; ++acknowledged_) {
    backlog_bytes_ -= outbox_.front().size();
    if (acknowledged_ < sent_) flying_bytes_ -= outbox_.front().size();
    outbox_.pop_front();
  }
  sent_ = std::max(sent_, acknowledged_);
}

}  // namespace coord::wire
