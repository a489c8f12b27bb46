#include <mutex>
#include <set>

#include <sys/syscall.h>
#include <unistd.h>

#include "coordinator/store/history/history.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

/// The files that this program has synced.
class SyncedFiles {
 public:
  static SyncedFiles& all() {
    static SyncedFiles files;
    return files;
  }

  int sync(int fd) {
    std::error_code ignored;
    const std::scoped_lock lock(mutex_);
    names_.insert(fs::read_symlink(fmt::format("/proc/self/fd/{}", fd), ignored).filename());
    return static_cast<int>(::syscall(SYS_fsync, fd));
  }

  std::set<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(names_, {});
  }

 private:
  std::mutex mutex_;
  std::set<std::string> names_;
};

TEST(PowerCut, TheHistorySyncsItsChangesAndTheMeansToUndoThem) {
  const TempFolder folder;
  History history(folder.path());
  SyncedFiles::all().take();
  history.record(record_of(events_of(job_of("a.py"), {{"x", {passed(1)}}})));
  EXPECT_THAT(SyncedFiles::all().take(), ::testing::IsSupersetOf({"history.db", "history.db-journal"}));
}

}  // namespace
}  // namespace coord::store::testing

// SQLite calls these in place of the C library's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int fd) { return coord::store::testing::SyncedFiles::all().sync(fd); }
extern "C" int fdatasync(int fd) { return coord::store::testing::SyncedFiles::all().sync(fd); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
