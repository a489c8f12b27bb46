#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "agent/jobs/attempt_poller.hpp"

namespace coord::jobs {

/// Finds the files that a job leaves: those that match its patterns and differ from what was there before.
/// Comparing with an earlier look needs no clock, which a network file system may not share.
class Artifacts {
 public:
  /// Takes the first look.
  Artifacts(fs::path root, Strings patterns);

  /// From the root, in name order.
  Strings changed() const;

 private:
  struct Version {
    fs::file_time_type modified;
    std::uintmax_t size = 0;

    bool operator==(const Version&) const = default;
  };
  using Versions = std::map<std::string, Version>;

  Versions look() const;
  void look_at(const fs::path& path, const std::string& pattern, Versions& found) const;

  fs::path root_;
  Strings patterns_;
  Versions before_;
};

/// Sends a file in pieces like `piece`. False if it cannot be opened.
bool send_file(AttemptPoller& poller, const fs::path& file, msg::FilePiece piece);

}  // namespace coord::jobs
