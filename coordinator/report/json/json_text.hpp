#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.hpp"

namespace coord::report {

/// Compact JSON that is written as it is described, for what there is one of for every test: building a
/// `Json` for each took most of the time of a large report. The commas are its business, the nesting is not.
class JsonText {
 public:
  /// With "{" or "[".
  JsonText& open(char bracket);
  JsonText& close(char bracket);
  /// `name` must need no escape.
  JsonText& key(std::string_view name);

  JsonText& text(std::string_view value);
  JsonText& number(std::int64_t value);
  /// To the microsecond.
  JsonText& seconds(Seconds value);
  JsonText& boolean(bool value) { return json(value ? "true" : "false"); }
  /// A value that is JSON already.
  JsonText& json(std::string_view value);
  /// A member that is left out if it is empty.
  JsonText& optional_text(std::string_view name, std::string_view value);
  JsonText& end_line();

  const std::string& bytes() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  void separate();

  std::string bytes_;
};

}  // namespace coord::report
