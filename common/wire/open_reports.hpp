#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/wire/session.hpp"

namespace coord::wire {

/// Keeps each attempt's `Reported` messages until its `Finished` is acknowledged. They have no position, so a
/// resumed coordinator can tell which of them it has only if it is given them all.
class OpenReports {
 public:
  /// For a message that was queued under this number.
  void note(const msg::ToCoordinator& message, std::uint64_t number, const std::string& bytes);
  void drop_finished(std::uint64_t acknowledged);
  /// All that a coordinator which has died may not have judged, in order.
  Strings unconfirmed(const Session& session) const;

 private:
  struct Attempt {
    std::map<std::uint64_t, std::string> reports;  ///< By number.
    std::optional<std::uint64_t> finished;
  };

  std::map<AttemptId, Attempt> attempts_;
  Strings ready_;  ///< It goes first, since it tells which secrets the results may hold.
};

}  // namespace coord::wire
