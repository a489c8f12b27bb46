#pragma once

#include <map>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

namespace coord::cli {

/// An option's value as it was written.
struct RawValue {
  Strings texts;       ///< Of an option that takes one value, the last counts.
  std::string origin;  ///< "--wait", "COORD_WAIT" or "coord.toml:3: wait".
  COORD_FIELDS(texts, origin)

  bool is_set() const { return !texts.empty(); }
  bool is_from_command_line() const { return origin.starts_with('-'); }
  /// Throws an `Error` that says what the option takes instead.
  [[noreturn]] void refuse(std::string_view takes) const;
};

/// What a command was given, as a journal keeps it. `parse` makes a struct of it.
struct Arguments {
  std::map<std::string, RawValue> options;  ///< By long name, without dashes.
  Strings operands;
  Strings after_dashes;
  COORD_FIELDS(options, operands, after_dashes)
};

}  // namespace coord::cli
