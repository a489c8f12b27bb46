#include "coordinator/store/journal/run_folder.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/digest.hpp"
#include "common/base/environment.hpp"
#include "coordinator/store/journal/journal.hpp"

namespace coord::store {
namespace {

constexpr const char* lock_name = ".lock";
/// Links to the output folder, if the user named one.
constexpr const char* output_link_name = ".out";
/// Marks a run's folder that the user has named, or one below it, as some run's output folder.
constexpr const char* keep_name = ".keep";
/// There from a run's start until its reports are written, since a full disk may take no file then.
constexpr const char* unreported_name = ".unreported";

std::string new_run_id() {
  const Seconds now = unix_now();
  const int milliseconds = static_cast<int>(std::fmod(now.count(), 1) * 1000);
  return fmt::format("{}-{:03}-{}", format_utc(now, "%Y%m%d-%H%M%S"), milliseconds, random_hex(2));
}

bool is_run_id(std::string_view name) {
  return std::ranges::equal(
      name, std::string_view("00000000-000000-000-0000"),
      [](unsigned char c, char shape) { return shape == '-' ? c == '-' : std::isxdigit(c) != 0; });
}

std::vector<fs::path> runs_newest_first(const fs::path& state) {
  std::vector<fs::path> runs;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(state / "runs", ignored)) {
    if (is_run_id(entry.path().filename().native()) && fs::is_directory(entry.symlink_status(ignored)))
      runs.push_back(entry.path());
  }
  std::ranges::sort(runs, std::greater{});
  return runs;
}

bool can_access(const fs::path& path, int mode) { return ::access(path.c_str(), mode) == 0; }

/// Absolute, and without links, dots or a trailing slash.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw Error("cannot use the folder {}: {}", path.string(), error.message());
  return result.has_filename() ? result : result.parent_path();
}

/// Links are a convenience, so a file system without them is no error. Only a link is ever replaced.
void point_link(const fs::path& link, const fs::path& target) {
  std::error_code ignored;
  const fs::file_status present = fs::symlink_status(link, ignored);
  if (fs::exists(present) && !fs::is_symlink(present)) return;
  const fs::path draft = link.parent_path() / (".link-" + random_hex(6));
  if (::symlink(target.c_str(), draft.c_str()) == 0 && ::rename(draft.c_str(), link.c_str()) != 0)
    ::unlink(draft.c_str());
}

/// Pruning removes a run's folder whole, so one that holds a named folder is marked.
void shield_from_pruning(fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    if (is_run_id(folder.filename().native()) && folder.parent_path().filename() == "runs")
      write_file(folder / keep_name, "");
  }
}

bool has_work_left(const fs::path& run) { return is_unfinished(journal_in(run)) || lacks_reports(run); }

fs::path find_newest(const fs::path& state, Newest newest) {
  std::string finished;
  for (const fs::path& run : runs_newest_first(state)) {
    if (!can_access(journal_in(run), F_OK)) continue;
    if (newest == Newest::any) return run;
    if (is_live(run)) continue;
    if (!has_work_left(run)) {
      if (finished.empty()) finished = run.filename();
      continue;
    }
    if (finished.empty()) return run;
    // In `coord run || coord resume`, an older run's verdict must not stand in for the newer one's.
    throw Error("the newest run, {}, is finished. To finish an older one, name it: coord resume {}", finished,
                run.filename().string());
  }
  throw Error("there is no {}run in {}. Name another state folder with --state",
              newest == Newest::any ? "" : "unfinished ", state.string());
}

std::optional<fs::path> find_by_path(const fs::path& state, const fs::path& path) {
  std::error_code ignored;
  // An output folder comes first: it may also be the folder of an older run.
  for (const fs::path& run : runs_newest_first(state)) {
    if (fs::equivalent(run / output_link_name, path, ignored)) return run;
  }
  const fs::path folder = journal_in(path.parent_path()) == path ? resolved(path).parent_path() : path;
  if (!fs::is_regular_file(journal_in(folder), ignored)) return std::nullopt;
  return resolved(folder);
}

bool is_worth_keeping(const fs::path& run, const Retention& keep) {
  if (can_access(run / keep_name, F_OK) || is_live(run)) return true;
  std::error_code missing;
  const auto written = fs::last_write_time(journal_in(run), missing);
  if (missing || fs::file_time_type::clock::now() - written > keep.unfinished) return false;
  try {
    return has_work_left(run);
  } catch (const Error&) {
    return true;  // Another user's, or a newer coord's: it may be unfinished.
  }
}

}  // namespace

fs::path state_folder(const std::optional<std::string>& named) {
  if (named) return resolved(*named);
  const fs::path here = fs::current_path();
  const fs::path usual = here / ".coord";
  if (can_access(can_access(usual, F_OK) ? usual : here, W_OK)) return resolved(usual);

  auto cache = env_value("XDG_CACHE_HOME");
  if (const auto home = env_value("HOME"); !cache && home) cache = *home + "/.cache";
  if (!cache) throw Error("{} is read-only and HOME is not set. Name a folder with --state", here.string());
  const std::string name = here.filename().string() + "-" + digest_of(here.native()).substr(0, 12);
  return resolved(fs::path(*cache) / "coord" / name);
}

void make_state_folder(const fs::path& state) {
  make_folders(state);
  // In a folder with files of the user's, it would hide those from git too.
  std::error_code ignored;
  if (fs::is_empty(state, ignored)) write_file(state / ".gitignore", "*\n");
}

fs::path journal_in(const fs::path& run) { return run / "journal"; }

RunFolder::RunFolder(fs::path path)
    : path_(std::move(path)), lock_(::open((path_ / lock_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!lock_) throw Error("cannot write in {}: {}. Choose another --state", path_.string(), errno_text());
  // `is_live` holds the lock for a moment. Any other failure means that this file system has no locks.
  for (int tries = 1; ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 20) throw Error("the run {} is still going. Wait for it, or stop it first", id());
    ::usleep(10'000);
  }
}

RunFolder RunFolder::create(const fs::path& state) {
  make_state_folder(state);
  make_folders(state / "runs");
  for (;;) {
    const fs::path path = resolved(state) / "runs" / new_run_id();
    std::error_code error;
    if (fs::create_directory(path, error)) return RunFolder(path);
    if (error) throw Error("cannot create {}: {}. Choose another --state", path.string(), error.message());
  }
}

RunFolder RunFolder::reopen(const fs::path& run) { return RunFolder(resolved(run)); }

fs::path RunFolder::open_output(const std::optional<std::string>& named) const {
  fs::path output = named ? resolved(*named) : path_;
  if (output != path_) {
    make_folders(output);
    if (!can_access(output, W_OK | X_OK))
      throw Error("cannot write in {}: {}. Choose another --out", output.string(), errno_text());
    shield_from_pruning(output);
    point_link(path_ / output_link_name, output);
  }
  // Relative where it can be, so that the link survives in a CI artifact.
  if (const fs::path runs = path_.parent_path(); runs.filename() == "runs")
    point_link(runs.parent_path() / "latest", output == path_ ? fs::path("runs") / id() : output);
  return output;
}

void RunFolder::expect_reports() const { write_file(path_ / unreported_name, ""); }

void note_reported(const fs::path& run) { ::unlink((run / unreported_name).c_str()); }

bool lacks_reports(const fs::path& run) { return can_access(run / unreported_name, F_OK); }

fs::path find_run(const fs::path& state, const std::optional<std::string>& name, Newest newest) {
  if (!name) return find_newest(state, newest);
  if (auto run = find_by_path(state, *name)) return *run;
  std::vector<fs::path> runs = runs_newest_first(state);
  std::erase_if(runs, [&](const fs::path& run) { return !run.filename().native().starts_with(*name); });
  if (runs.size() == 1) return runs.front();
  if (!runs.empty()) throw Error("{} runs start with '{}'. Give more of the id", runs.size(), *name);
  throw Error("'{}' is no run's folder, and no id in {}", *name, (state / "runs").string());
}

bool is_live(const fs::path& run) {
  const Fd lock(::open((run / lock_name).c_str(), O_RDONLY | O_CLOEXEC));
  return lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

std::vector<fs::path> live_runs(const fs::path& state) {
  std::vector<fs::path> runs = runs_newest_first(state);
  std::erase_if(runs, [](const fs::path& run) {
    std::error_code missing;
    return !is_live(run) || fs::is_empty(journal_in(run), missing) || missing;
  });
  std::ranges::reverse(runs);
  return runs;
}

void prune_runs(const fs::path& state, const Retention& keep) {
  const std::vector<fs::path> runs = runs_newest_first(state);
  for (std::size_t place = keep.newest; place < runs.size(); ++place) {
    std::error_code ignored;
    if (!is_worth_keeping(runs[place], keep)) fs::remove_all(runs[place], ignored);
  }
}

}  // namespace coord::store
