#include "agent/jobs/bounded_log.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace coord::jobs {
namespace {

/// Two of these, a note between them and a piece of the log still fit a result.
constexpr std::size_t excerpt_part = limits::result_text_bytes * 3 / 8;
constexpr std::size_t room_for_note = 64;

std::string cut_note(std::uint64_t bytes) {
  return bytes == 0 ? "" : fmt::format("\n[... {} of output cut ...]\n", format_bytes(bytes));
}

std::string read_part(int fd, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(::pread(fd, bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

}  // namespace

BoundedLog::BoundedLog(std::size_t limit)
    : tail_limit_(limit / 16), head_limit_(limit - tail_limit_ - room_for_note) {}

std::string_view BoundedLog::add(std::string_view bytes) {
  const std::size_t room = head_limit_ - std::min<std::uint64_t>(total_, head_limit_);
  total_ += bytes.size();
  first_ += bytes.substr(0, excerpt_part - first_.size());
  recent_ += bytes;
  if (recent_.size() > 2 * tail_limit_) recent_.erase(0, recent_.size() - tail_limit_);
  return bytes.substr(0, room);
}

std::string BoundedLog::rest() const {
  if (total_ <= head_limit_) return {};
  const std::string tail = last(std::min<std::uint64_t>(total_ - head_limit_, tail_limit_));
  return cut_note(total_ - head_limit_ - tail.size()) + tail;
}

std::string BoundedLog::last(std::size_t bytes) const {
  return recent_.substr(recent_.size() - std::min(bytes, recent_.size()));
}

std::string BoundedLog::excerpt() const {
  const std::string tail = last(std::min<std::uint64_t>(total_ - first_.size(), excerpt_part));
  return valid_utf8(first_ + cut_note(total_ - first_.size() - tail.size()) + tail);
}

std::string file_excerpt(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const off_t size = file ? ::lseek(file.get(), 0, SEEK_END) : 0;
  if (size <= 0) return {};
  const std::string head = read_part(file.get(), 0, std::min<std::uint64_t>(size, excerpt_part));
  const std::uint64_t after_head = size - head.size();
  const std::size_t tail = std::min<std::uint64_t>(after_head, excerpt_part);
  return valid_utf8(head + cut_note(after_head - tail) + read_part(file.get(), size - tail, tail));
}

}  // namespace coord::jobs
