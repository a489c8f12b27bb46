#include "common/wire/open_reports.hpp"

namespace coord::wire {

void OpenReports::note(const msg::ToCoordinator& message, std::uint64_t number, const std::string& bytes) {
  if (std::holds_alternative<msg::Ready>(message)) ready_ = {bytes};
  if (const auto* reported = std::get_if<msg::Reported>(&message))
    attempts_[reported->attempt].reports[number] = bytes;
  const auto* finished = std::get_if<msg::Finished>(&message);
  if (const auto found = finished != nullptr ? attempts_.find(finished->attempt) : attempts_.end();
      found != attempts_.end()) {
    found->second.finished = number;
  }
}

void OpenReports::drop_finished(std::uint64_t acknowledged) {
  std::erase_if(attempts_, [&](const auto& entry) {
    return entry.second.finished.value_or(acknowledged) < acknowledged;
  });
}

Strings OpenReports::unconfirmed(const Session& session) const {
  Strings messages = ready_;
  for (const auto& [id, attempt] : attempts_) {
    for (const auto& [number, bytes] : attempt.reports) {
      if (number < session.acknowledged()) messages.push_back(bytes);
    }
  }
  messages.insert(messages.end(), session.unacknowledged().begin(), session.unacknowledged().end());
  return messages;
}

}  // namespace coord::wire
