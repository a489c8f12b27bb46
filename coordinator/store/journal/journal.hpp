#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/files.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::store {

class Syncer;

/// Appends a run's events to a file that only its owner can read.
class Journal {
 public:
  /// Creates the file, or goes on after its last whole event. The caller holds the run's lock.
  explicit Journal(fs::path path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  /// Does not flush.
  ~Journal();

  /// Buffered. `TestBegan` is not stored.
  void append(const Event& event);
  /// Afterwards the events outlive this process, and within about a second this machine. Free if there are
  /// none. On a full disk it throws an `Error`, leaves the file as it was, and may be called again.
  void flush();

 private:
  /// Removes whatever follows the last flushed event.
  bool cut_back();

  fs::path path_;
  Fd fd_;
  std::uint64_t size_ = 0;
  bool torn_ = false;
  std::string payload_;
  std::string buffer_;
  std::unique_ptr<Syncer> syncer_;
};

enum class Ending {
  apply,       ///< For reports. The record has no `ended` if the journal has none.
  leave_open,  ///< For resuming: `RunEnded` would settle the tests that are still to run.
};

/// Replays a journal up to its last whole event. A `RunEnded` that was resumed from does not count.
/// Throws an `Error` for a file that is no journal, is of a newer format or holds no run.
RunRecord read_run(const fs::path& journal, Ending ending = Ending::apply);

/// Whether the run began, and has no end or one that left tests to run.
bool is_unfinished(const fs::path& journal);

}  // namespace coord::store
