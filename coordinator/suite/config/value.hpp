#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

namespace coord::suite {

/// A TOML value that knows where it was written. Asking for the wrong kind throws an `Error` that says so.
struct Value {
  enum class Kind { text, integer, real, boolean, date, list, table };

  Kind kind = Kind::table;
  std::string key;     ///< The items of a list have the list's.
  std::string origin;  ///< "coord.toml:12"
  std::string scalar;  ///< Numbers and booleans are spelled out.
  std::vector<Value> children;

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_false() const { return is(Kind::boolean) && scalar == "false"; }
  bool is_text(std::string_view wanted) const { return is(Kind::text) && scalar == wanted; }

  const std::string& text() const;
  /// A string, or a whole number spelled out.
  const std::string& word() const;
  bool boolean() const;
  int count(int least = 0) const;
  Seconds time() const;
  /// The value's place among `choices`.
  std::size_t choice(const Strings& choices) const;

  /// The items of a list. Anything else stands for a list of itself.
  std::vector<const Value*> items() const;
  Strings texts() const;

  /// A table's members.
  const std::vector<Value>& members() const;
  const Value* find(std::string_view name) const;
  const Value& require(std::string_view name) const;
  void allow_only(const Strings& keys) const;

  /// As TOML would write it on one line.
  std::string shown() const;
  [[noreturn]] void refuse(std::string_view takes) const;
};

/// `name` stands for the document in origins and errors.
Value parse_toml(std::string_view document, const std::string& name);

/// Throws an `Error` such as "coord.toml:3: unknown group 'cor'. Did you mean 'core'?".
[[noreturn]] void refuse_unknown(std::string_view origin, std::string_view what, std::string_view word,
                                 const Strings& valid);

}  // namespace coord::suite
