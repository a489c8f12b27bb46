#include "common/wire/run_chooser.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/error.hpp"

namespace coord::wire {
namespace {

constexpr Seconds time_to_answer{1};
/// Long, since a run that was only slow to take the offer would count the agent as lost.
constexpr Seconds time_to_take_offer{30};
constexpr std::size_t claims_passed_on = 8;

}  // namespace

void RunChooser::open(const msg::Hello& hello, Seconds now) {
  session_line_.reset();
  client_.open(hello, now);
}

void RunChooser::on_connected(LineId line) {
  lines_.at(line).connected = true;
  lines_.at(line).told_at = -never;
  lines_.at(line).spare_port.reset();
  if (line == session_line_) client_.reconnected();
}

void RunChooser::on_disconnected(LineId id, Seconds now) {
  Line& line = lines_.at(id);
  if (!std::exchange(line.connected, false)) return;
  line.closed_at = now;
  line.asked_at = never;
  if (id != session_line_ || !client_.established()) line.coordinator.clear();
}

void RunChooser::receive(LineId line, std::string_view bytes, Seconds now, std::vector<LinkEvent>& events) {
  try {
    receive(line, decode_frame(bytes), now, events);
  } catch (const Error& error) {
    if (line == session_line_)
      client_.lose(fmt::format("the coordinator broke the protocol: {}", error.what()), events);
  }
}

void RunChooser::receive(LineId id, Frame frame, Seconds now, std::vector<LinkEvent>& events) {
  Line& line = lines_.at(id);
  if (frame.protocol != protocol_version) {
    line.asked_at = never;
    if (!client_.established()) client_.receive(std::move(frame), now, events);
    return;
  }
  if (frame.agent != client_.agent()) return;
  if (frame.notice) {
    line.asked_at = never;
    if (line.connected) line.coordinator = frame.coordinator;
    runs_[frame.coordinator] = {std::move(*frame.notice), now};
    return;
  }
  if (id != session_line_) return;
  if (frame.kind != FrameKind::busy) return client_.receive(std::move(frame), now, events);
  if (frame.session != client_.session() || client_.established()) return;
  // Other agents were quicker. That run takes this session no more, so the next is offered another.
  if (runs_.contains(line.coordinator)) runs_.at(line.coordinator).notice.claim.demand = Demand::none;
  open(msg::Hello(client_.hello()), now);
}

const RunChooser::Run* RunChooser::run_on(const Line& line) const {
  const auto found = runs_.find(line.coordinator);
  return found == runs_.end() ? nullptr : &found->second;
}

std::optional<LineId> RunChooser::line_to_launcher() const {
  for (const auto& [id, line] : lines_) {
    const Run* run = run_on(line);
    if (presence_.once && run != nullptr && run->notice.launched && (!session_line_ || id == session_line_))
      return id;
  }
  return std::nullopt;
}

/// A closed line alone may be the network's fault. But a run on the same machine knows who listens there.
bool RunChooser::has_ended(const Line& line) const {
  return !line.connected && std::ranges::any_of(lines_, [&](const auto& entry) {
    const Line& other = entry.second;
    const Run* run = other.address == line.address ? run_on(other) : nullptr;
    return run != nullptr && other.coordinator != line.coordinator && run->heard_at > line.closed_at &&
           std::ranges::count(run->notice.ports, line.port) == 0;
  });
}

void RunChooser::expire(Seconds now, std::vector<LinkEvent>& events) {
  client_.expire(now, events);
  if (session_line_ && client_.is_open()) {
    const Line& line = lines_.at(*session_line_);
    if (client_.established()) {
      if (has_ended(line)) client_.lose("the coordinator has ended", events);
    } else if (line.coordinator.empty() || now >= line.asked_at + time_to_take_offer) {
      open(msg::Hello(client_.hello()), now);
    }
  }
  update_lines(now);
}

void RunChooser::update_lines(Seconds now) {
  for (auto& [id, line] : lines_) {
    if (!line.connected && id != session_line_) line.coordinator.clear();
  }
  const auto launcher = line_to_launcher();
  // Its other addresses lead to the same run, and their name lookups are a waste.
  const bool is_settled = launcher && client_.established();
  std::set<std::pair<std::size_t, int>> wanted;
  for (std::size_t address = 0; address < ports_.size() && !is_settled; ++address)
    wanted.emplace(address, ports_[address]);
  std::map<std::string, std::size_t> reached;  // The first address of each coordinator.
  for (const auto& [id, line] : lines_) {
    if (line.spare_port && !launcher) wanted.emplace(line.address, *line.spare_port);
    if (run_on(line) == nullptr) continue;
    std::size_t& address = reached.try_emplace(line.coordinator, line.address).first->second;
    address = std::min(address, line.address);
  }
  std::erase_if(runs_, [&](const auto& run) { return !reached.contains(run.first); });
  for (const auto& [coordinator, address] : reached) {
    for (const int port : launcher ? std::vector<int>{} : runs_.at(coordinator).notice.ports)
      wanted.emplace(address, port);
  }

  // A line that was cut may be dead without a sign, so a silent one is dialled again.
  std::erase_if(lines_, [&](const auto& entry) {
    const auto& [id, line] = entry;
    const bool has_use =
        wanted.contains({line.address, line.port}) || (run_on(line) != nullptr && !is_settled);
    return id != session_line_ && (!has_use || now >= line.asked_at + presence_lifetime);
  });
  for (const auto& [id, line] : lines_) wanted.erase({line.address, line.port});
  for (const auto& [address, port] : wanted) lines_[next_line_++] = {address, port, now};
}

Seconds RunChooser::undecided_until() const {
  Seconds until = -never;
  for (const auto& [id, line] : lines_) {
    if (!is_given(line) && line.coordinator.empty())
      until = std::max(until, line.dialled_at + time_to_answer);
  }
  return until;
}

std::optional<LineId> RunChooser::choose(Seconds now) const {
  if (draining_ || !client_.is_open() || now < undecided_until()) return std::nullopt;
  const auto launcher = line_to_launcher();
  std::optional<LineId> chosen;
  const Claim* first = nullptr;
  for (const auto& [id, line] : lines_) {
    const Run* run = run_on(line);
    if (run == nullptr || !line.connected || run->notice.claim.demand == Demand::none) continue;
    if (launcher.value_or(id) != id || (first != nullptr && !goes_before(run->notice.claim, *first)))
      continue;
    first = &run->notice.claim;
    chosen = id;
  }
  return chosen;
}

void RunChooser::update_presence() {
  Presence presence{.once = presence_.once, .draining = draining_, .restarts = restarts_ && !presence_.once};
  if (const Run* run = client_.established() ? run_on(lines_.at(*session_line_)) : nullptr)
    presence.serving = run->notice.claim.run;
  for (const auto& [coordinator, run] : runs_) {
    if (run.notice.claim.demand != Demand::none) presence.claims.push_back(run.notice.claim);
  }
  std::ranges::sort(presence.claims, goes_before);
  presence.claims.resize(std::min(presence.claims.size(), claims_passed_on));
  if (presence == presence_ && presence_session_ == client_.session()) return;
  presence_ = std::move(presence);
  presence_session_ = client_.session();
  for (auto& [id, line] : lines_) line.told_at = -never;
}

std::vector<LineFrame> RunChooser::flush(Seconds now) {
  if (!session_line_) session_line_ = choose(now);
  update_presence();
  std::vector<LineFrame> frames;
  for (auto& [id, line] : lines_) {
    if (!line.connected || now < line.told_at + presence_interval) continue;
    line.told_at = now;
    line.asked_at = std::min(line.asked_at, now);
    frames.push_back({id,
                      {.agent = client_.agent(),
                       .session = client_.session(),
                       .messages = {client_.greeting()},
                       .presence = presence_}});
  }
  if (!session_line_) return frames;
  for (Frame& frame : client_.flush(now)) frames.push_back({*session_line_, std::move(frame)});
  return frames;
}

Seconds RunChooser::wake_at(Seconds now) const {
  Seconds soonest = session_line_ ? client_.wake_at() : never;
  for (const auto& [id, line] : lines_) {
    if (line.connected) soonest = std::min(soonest, line.told_at + presence_interval);
  }
  const Seconds decision = undecided_until();
  return decision > now ? std::min(soonest, decision) : soonest;
}

}  // namespace coord::wire
