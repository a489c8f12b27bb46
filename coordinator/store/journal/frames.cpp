#include "coordinator/store/journal/frames.hpp"

#include <cerrno>

#include <fcntl.h>
#include <zlib.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace coord::store {
namespace {

constexpr int journal_format = 1;
constexpr std::string_view heading_start = "coord journal ";
constexpr std::size_t word_bytes = 4;
constexpr std::size_t prefix_bytes = 2 * word_bytes;

std::uint32_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void append_word(std::string& bytes, std::uint32_t word) {
  for (std::size_t at = 0; at < word_bytes; ++at) bytes += static_cast<char>(word >> (8 * at));
}

std::uint32_t leading_word(std::string_view bytes) {
  std::uint32_t word = 0;
  for (std::size_t at = word_bytes; at-- > 0;) word = word << 8U | static_cast<unsigned char>(bytes[at]);
  return word;
}

}  // namespace

std::string journal_heading() { return fmt::format("{}{}\n", heading_start, journal_format); }

void append_frame(std::string& bytes, std::string_view payload) {
  ensure(std::in_range<std::uint32_t>(payload.size()), "an event fits into a frame");
  append_word(bytes, payload.size());
  append_word(bytes, checksum(payload));
  bytes += payload;
}

FrameReader::FrameReader(fs::path path)
    : path_(std::move(path)), fd_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!fd_) throw Error("cannot read {}: {}", path_.string(), errno_text());
  const std::string heading = journal_heading();
  const std::string_view start = peek(2 * heading.size());
  if (start.starts_with(heading)) {
    skip(heading.size());
  } else if (!heading.starts_with(start)) {
    const auto format =
        start.starts_with(heading_start) ? parse_integer(first_line(start.substr(heading_start.size()))) : 0;
    if (format.value_or(0) <= journal_format) throw Error("{} is not a journal of coord", path_.string());
    throw Error("{} is a journal of format {}, and this coord reads up to {}. Use a newer coord",
                path_.string(), *format, journal_format);
  }
}

std::optional<std::string_view> FrameReader::next() {
  if (good_bytes_ == 0 || peek(prefix_bytes).size() < prefix_bytes) return std::nullopt;
  const std::size_t size = prefix_bytes + leading_word(peek(prefix_bytes));
  const std::string_view frame = peek(size);
  if (frame.size() < size) return std::nullopt;
  const std::string_view payload = frame.substr(prefix_bytes);
  // A power cut can leave zeros, which would pass for empty frames.
  damaged_ = payload.empty() || checksum(payload) != leading_word(frame.substr(word_bytes));
  if (damaged_) return std::nullopt;
  skip(size);
  return payload;
}

std::string_view FrameReader::peek(std::size_t count) {
  while (buffer_.size() - used_ < count) {
    buffer_.erase(0, std::exchange(used_, 0));
    errno = 0;
    if (read_some(fd_.get(), buffer_) == ReadStatus::data) continue;
    if (errno != 0) throw Error("cannot read {}: {}", path_.string(), errno_text());
    break;
  }
  return std::string_view(buffer_).substr(used_, count);
}

void FrameReader::skip(std::size_t count) {
  used_ += count;
  good_bytes_ += count;
}

}  // namespace coord::store
