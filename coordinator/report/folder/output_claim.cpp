#include "coordinator/report/folder/output_claim.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/tree/file_kinds.hpp"

namespace coord::report {

OutputClaim::OutputClaim(fs::path out) : out_(std::move(out)) {
  make_folders(out_);
  marker_ = Fd(::open((out_ / tree::output_marker).c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!marker_) throw Error("cannot write in {}: {}. Choose another --out", out_.string(), errno_text());
  // Any other failure means that this file system has no locks.
  if (::flock(marker_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    const std::string owner = owner_of(out_);
    throw Error("{} is writing to {}. Wait for it, or choose another --out",
                owner.empty() ? "another run" : "the run " + owner, out_.string());
  }
}

void OutputClaim::assign_to(const std::string& run_id) {
  const std::string line = run_id + "\n";
  if (::pwrite(marker_.get(), line.data(), line.size(), 0) != std::ssize(line) ||
      ::ftruncate(marker_.get(), std::ssize(line)) != 0) {
    throw Error("cannot write in {}: {}. Choose another --out", out_.string(), errno_text());
  }
}

std::string owner_of(const fs::path& out) {
  return std::string(first_line(try_read_file(out / tree::output_marker).value_or("")));
}

void require_owner(const fs::path& out, const std::string& run_id) {
  const std::string owner = owner_of(out);
  if (owner.empty() || owner == run_id) return;
  throw Error("{} now belongs to the run {}. Name another folder for the run {} with --out", out.string(),
              owner, run_id);
}

}  // namespace coord::report
