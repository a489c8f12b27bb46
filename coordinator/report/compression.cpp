#include "coordinator/report/compression.hpp"

#include <vector>

#include <sodium.h>
#include <zlib.h>

#include "common/base/error.hpp"

namespace coord::report {
namespace {

constexpr int variant = sodium_base64_VARIANT_ORIGINAL;

}  // namespace

std::string compressed(std::string_view text) {
  std::vector<Bytef> bytes(compressBound(text.size()));
  uLongf size = bytes.size();
  const auto* source = reinterpret_cast<const Bytef*>(text.data());
  ensure(compress2(bytes.data(), &size, source, text.size(), Z_BEST_SPEED) == Z_OK, "zlib has memory");
  std::string base64(sodium_base64_encoded_len(size, variant), '\0');
  sodium_bin2base64(base64.data(), base64.size(), bytes.data(), size, variant);
  base64.pop_back();
  return base64;
}

std::optional<std::string> uncompressed(std::string_view base64, std::size_t most_bytes) {
  std::vector<Bytef> bytes(base64.size() + 1);
  std::size_t count = 0;
  if (sodium_base642bin(bytes.data(), bytes.size(), base64.data(), base64.size(), nullptr, &count, nullptr,
                        variant) != 0)
    return std::nullopt;
  std::string text(most_bytes, '\0');
  uLongf size = text.size();
  if (uncompress(reinterpret_cast<Bytef*>(text.data()), &size, bytes.data(), count) != Z_OK)
    return std::nullopt;
  text.resize(size);
  return text;
}

}  // namespace coord::report
