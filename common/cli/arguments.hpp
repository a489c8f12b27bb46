#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

namespace coord::cli {

/// What a command was given. Options go by their long name without dashes. A value of the wrong kind throws
/// an `Error` that says where it came from.
struct Arguments {
  struct Value {
    Strings texts;
    std::string origin;  ///< "--wait", "COORD_WAIT" or "coord.toml:3: wait".
    COORD_FIELDS(texts, origin)
  };

  std::map<std::string, Value> options;
  Strings operands;
  Strings after_dashes;
  COORD_FIELDS(options, operands, after_dashes)

  bool has(const std::string& name) const { return options.contains(name); }
  bool flag(const std::string& name) const;
  /// The last value.
  std::optional<std::string> text(const std::string& name) const;
  Strings list(const std::string& name) const;
  std::optional<int> number(const std::string& name, int least = 0) const;
  std::optional<Seconds> duration(const std::string& name) const;
  /// The value's place among `choices`.
  std::optional<std::size_t> choice(const std::string& name, const Strings& choices) const;

  /// Throws an `Error` that says what the option takes instead of its value.
  [[noreturn]] void refuse(const std::string& name, std::string_view takes) const;
};

}  // namespace coord::cli
