#include "common/wire/uplink.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"

namespace coord::wire {

void Uplink::open(const msg::Hello& hello, Seconds now) {
  ++sessions_;
  hello_ = hello;
  established_ = false;
  session_.emplace(never, now);
  session_->queue(encode(msg::ToCoordinator(hello)));
}

void Uplink::send(const msg::ToCoordinator& message) {
  if (session_) session_->queue(encode(message));
}

void Uplink::receive(std::string_view bytes, Seconds now, std::vector<LinkEvent>& events) {
  if (!session_) return;
  try {
    accept(decode_frame(bytes), now, events);
  } catch (const Error& error) {
    lose(fmt::format("the coordinator broke the protocol: {}", error.what()), events);
  }
}

void Uplink::accept(Frame frame, Seconds now, std::vector<LinkEvent>& events) {
  if (frame.protocol != protocol_version) {
    if (std::exchange(told_of_version_, true)) return;
    events.emplace_back(
        Refused{fmt::format("the coordinator speaks protocol version {} and this agent version {}. "
                            "Install the same release of coord on both",
                            frame.protocol, protocol_version)});
    return;
  }
  if (frame.agent != agent_ || frame.session != sessions_ || frame.kind == FrameKind::busy) return;
  if (frame.kind == FrameKind::unknown_session) {
    if (!established_) return open(msg::Hello(hello_), now);
    return lose("the coordinator has given this agent up, or was restarted", events);
  }
  established_ = true;
  told_of_version_ = false;
  session_->set_patience(frame.patience);
  for (const std::string& message : session_->receive(std::move(frame), now))
    events.emplace_back(decode_to_agent(message));
}

void Uplink::expire(Seconds now, std::vector<LinkEvent>& events) {
  if (!established() || !session_->expired(now)) return;
  lose("the coordinator was silent for " + format_duration(session_->patience()), events);
}

Strings Uplink::flush(Seconds now) {
  Strings frames;
  if (!session_) return frames;
  // Whoever hears an offer first has seen nothing before it.
  if (!established_ && now >= session_->heartbeat_due()) session_->rewind();
  while (auto frame = session_->next_frame(now)) {
    frame->agent = agent_;
    frame->session = sessions_;
    frames.push_back(encode(*frame));
  }
  return frames;
}

void Uplink::reconnected() {
  if (session_) session_->rewind();
}

Seconds Uplink::wake_at() const {
  return session_ ? std::min(session_->heartbeat_due(), session_->expires_at()) : never;
}

void Uplink::lose(std::string reason, std::vector<LinkEvent>& events) {
  session_.reset();
  events.emplace_back(Lost{std::move(reason)});
}

}  // namespace coord::wire
