#include "common/tree/sender.hpp"

#include <algorithm>
#include <set>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"

namespace coord::tree {

Sender::Sender(fs::path folder, const msg::Sync& sync, const msg::Want& want) : folder_(std::move(folder)) {
  std::set<std::string> wanted(want.digests.begin(), want.digests.end());
  for (const TreeEntry& entry : sync.entries) {
    if (!entry.link.empty() || wanted.erase(entry.digest) == 0) continue;
    unsent_.push_back(entry);
    ++files_;
    bytes_ += entry.size;
  }
}

std::optional<msg::Blob> Sender::next() {
  if (unsent_.empty()) return std::nullopt;
  const TreeEntry& entry = unsent_.front();
  const fs::path path = folder_ / entry.path;
  if (!file_) file_ = Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file_) throw Error("cannot read {}: {}", path.string(), errno_text());

  // Never more than was scanned, so that a log that has grown since still matches its digest.
  std::string bytes(std::min<std::uint64_t>(entry.size - offset_, limits::chunk_bytes), '\0');
  const ssize_t count = ::read(file_.get(), bytes.data(), bytes.size());
  if (count < 0) throw Error("cannot read {}: {}", path.string(), errno_text());
  bytes.resize(static_cast<std::size_t>(count));
  offset_ += bytes.size();

  msg::Blob blob{
      .digest = entry.digest, .bytes = std::move(bytes), .last = count == 0 || offset_ == entry.size};
  if (blob.last) {
    unsent_.pop_front();
    file_.close();
    offset_ = 0;
  }
  return blob;
}

}  // namespace coord::tree
