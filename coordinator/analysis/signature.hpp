#pragma once

#include <string>
#include <string_view>

#include "common/model/test.hpp"

namespace coord::analysis {

/// Why a test is red or skipped, in one line: "KeyError: 'x'". It is not yet safe for a terminal.
std::string headline_of(const Result& result);

/// Failures have the same cause if they have the same `key`.
struct Signature {
  std::string headline;
  std::string origin;   ///< Where it was raised. Empty if that is unknown or does not matter.
  std::string pattern;  ///< The exception, without what differs from one occurrence to the next.

  std::string key() const { return pattern + '\n' + origin; }
};

/// `file` is the test's.
Signature signature_of(const Result& result, std::string_view file);

}  // namespace coord::analysis
