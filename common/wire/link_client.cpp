#include "common/wire/link_client.hpp"

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"

namespace coord::wire {

void LinkClient::open(const msg::Hello& hello, Seconds now) {
  ++sessions_;
  hello_ = hello;
  hello_.session = session_name(agent_, sessions_);
  hello_.lost_session = lost_ ? lost_->name : "";
  reports_ = {};
  coordinator_.clear();
  established_ = had_work_ = false;
  session_.emplace(never, now);
  greeting_ = encode(msg::ToCoordinator(hello_));
  session_->queue(greeting_);
}

void LinkClient::send(const msg::ToCoordinator& message) {
  std::string bytes = encode(message);
  if (session_) {
    reports_.note(message, session_->acknowledged() + session_->unacknowledged().size(), bytes);
    session_->queue(std::move(bytes));
  } else if (had_work_) {
    Session::check_size(bytes);
    lost_->messages.push_back(std::move(bytes));
  }
}

void LinkClient::receive(std::string_view bytes, Seconds now, std::vector<LinkEvent>& events) {
  if (!session_) return;
  try {
    accept(decode_frame(bytes), now, events);
  } catch (const Error& error) {
    lose(fmt::format("the coordinator broke the protocol: {}", error.what()), events);
  }
}

void LinkClient::receive(Frame frame, Seconds now, std::vector<LinkEvent>& events) {
  if (session_) accept(std::move(frame), now, events);
}

void LinkClient::accept(Frame frame, Seconds now, std::vector<LinkEvent>& events) {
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
  if (established_ && frame.coordinator != coordinator_) return;
  if (!std::exchange(established_, true)) coordinator_ = frame.coordinator;
  told_of_version_ = false;
  session_->set_patience(frame.patience);
  for (const std::string& message : session_->receive(std::move(frame), now))
    take(decode_to_agent(message), events);
  reports_.drop_finished(session_->acknowledged());
}

void LinkClient::take(msg::ToAgent message, std::vector<LinkEvent>& events) {
  if (const auto* ping = std::get_if<msg::Ping>(&message)) return send(msg::Pong{ping->newcomer});
  if (std::holds_alternative<msg::HandOver>(message)) {
    if (!lost_) throw Error("it asked for results that were not offered");
    send(msg::Handover{});
    // They stay, in case this coordinator dies too before it has stored them.
    for (const std::string& bytes : lost_->messages) session_->queue(bytes);
    lost_->handed_over = true;
    return send(msg::Handover{.is_over = true});
  }
  had_work_ = had_work_ || std::holds_alternative<msg::Assign>(message);
  if (std::holds_alternative<msg::End>(message) && lost_ && lost_->handed_over) lost_.reset();
  events.emplace_back(std::move(message));
}

void LinkClient::expire(Seconds now, std::vector<LinkEvent>& events) {
  if (!established() || !session_->expired(now)) return;
  lose("the coordinator was silent for " + format_duration(session_->patience()), events);
}

std::vector<Frame> LinkClient::flush(Seconds now) {
  std::vector<Frame> frames;
  if (!session_) return frames;
  // Whoever hears an offer first has seen nothing before it.
  if (!established_ && now >= session_->heartbeat_due()) session_->rewind();
  while (auto frame = session_->next_frame(now)) {
    frame->agent = agent_;
    frame->session = sessions_;
    frame->coordinator = coordinator_;
    frames.push_back(std::move(*frame));
  }
  return frames;
}

void LinkClient::reconnected() {
  if (session_) session_->rewind();
}

Seconds LinkClient::wake_at() const {
  return session_ ? std::min(session_->heartbeat_due(), session_->expires_at()) : never;
}

void LinkClient::lose(std::string reason, std::vector<LinkEvent>& events) {
  if (had_work_) lost_ = {hello_.session, reports_.unconfirmed(*session_)};
  session_.reset();
  events.emplace_back(Lost{std::move(reason)});
}

}  // namespace coord::wire
