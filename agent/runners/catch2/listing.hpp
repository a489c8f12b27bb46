#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.hpp"

namespace coord::runners {

/// Version 3 lets tests share a name.
struct Catch2Case {
  std::string name;  ///< Catch2's XML has `\x1B` for a control character, but a test spec needs the byte.
  int line = 0;

  /// The same for both spellings of a name.
  std::string key() const;
  std::strong_ordering operator<=>(const Catch2Case& other) const;
  bool operator==(const Catch2Case& other) const { return std::is_eq(*this <=> other); }
};

/// Reads version 3's `--list-tests -r xml`. Nothing if it is no such listing.
std::optional<std::vector<Catch2Case>> parse_catch2_listing(std::string_view xml);
/// Gives the cases of that listing the bytes of their names, from `--list-tests -r console -v quiet`.
void respell_catch2_names(std::string_view plain_listing, std::vector<Catch2Case>& cases);

struct Catch2ListedName {
  Catch2Case test;      ///< With only the last line of its name.
  Strings lines_above;  ///< The rest of the name, or whatever else the program has printed.
};

/// Reads version 2's `--list-test-names-only -v high`.
std::vector<Catch2ListedName> parse_catch2_names(std::string_view output);

}  // namespace coord::runners
