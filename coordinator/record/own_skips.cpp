#include "coordinator/record/own_skips.hpp"

#include <fmt/core.h>

#include "common/base/digest.hpp"
#include "common/base/text.hpp"

namespace coord {
namespace {

/// 48 bits, which any reader of JSON keeps whole.
std::uint64_t short_digest(const std::string& text) {
  return parse_integer(digest_of(text).substr(0, 12), 16).value_or(0);
}

}  // namespace

bool is_own_skip(const Result& result) {
  if (is_red(result.outcome) || result.type == skipped_result("").type) return false;
  return !is_pass(result.outcome) || result.type == "subtest.skip";
}

std::pair<std::uint64_t, std::uint64_t> skip_digests(const std::string& id, const Result& result,
                                                     const Device& device) {
  return {short_digest(fmt::format("{} {}", device.memory_bytes.value_or(0), id)),
          short_digest(fmt::format("{} {}", name_of(result.outcome), result.message))};
}

}  // namespace coord
