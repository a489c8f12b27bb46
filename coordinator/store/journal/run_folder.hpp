#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/time.hpp"

namespace coord::store {

/// The absolute state folder: `named` (by `--state`), or else `.coord` in the current folder, or one under
/// the user's cache folder where that cannot be written. Creates nothing.
fs::path state_folder(const std::optional<std::string>& named);

/// Creates the state folder, with a .gitignore if it is new.
void make_state_folder(const fs::path& state);

/// The journal in a run's folder.
fs::path journal_in(const fs::path& run);

/// `<state>/runs/<id>/`, locked for as long as this lives.
class RunFolder {
 public:
  /// Creates the state folder too.
  static RunFolder create(const fs::path& state);
  /// For resuming what `find_run` found. Throws an `Error` if the run is still going.
  static RunFolder reopen(const fs::path& run);

  const fs::path& path() const { return path_; }
  /// Ids sort by the time of their creation.
  std::string id() const { return path_.filename(); }
  fs::path journal() const { return journal_in(path_); }

  /// Creates the output folder, which is `named` or else this one, and points `<state>/latest` at it.
  /// Returns its absolute path. Throws an `Error` if it cannot be written.
  fs::path open_output(const std::optional<std::string>& named) const;

  /// From now on the run `lacks_reports`, until `note_reported`.
  void expect_reports() const;

 private:
  explicit RunFolder(fs::path path);

  fs::path path_;
  Fd lock_;
};

void note_reported(const fs::path& run);
bool lacks_reports(const fs::path& run);

enum class Newest {
  any,
  unfinished,  ///< And not still going. A newer run that has finished is an error.
};

/// The folder of the run that `name` stands for: an id or its start, a run's folder, its journal, or its
/// output folder. Without a name, the newest. Throws an `Error` if there is none.
fs::path find_run(const fs::path& state, const std::optional<std::string>& name, Newest newest = Newest::any);

/// Whether a coordinator holds the run's lock.
bool is_live(const fs::path& run);
/// The oldest first.
std::vector<fs::path> live_runs(const fs::path& state);

struct Retention {
  std::size_t newest = 20;
  Seconds unfinished{7 * 24 * 3600};  ///< Since its last event.
};

/// Removes the runs that `keep` does not cover, except live ones and those in a folder that the user named.
/// What cannot be removed is left for the next time.
void prune_runs(const fs::path& state, const Retention& keep = {});

}  // namespace coord::store
