#include "coordinator/report/json_writer.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace coord::report {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  file_.write(":");
  needs_comma_ = false;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<'; };
  if (!std::ranges::all_of(text, is_plain)) return literal(replace_all(json_quote(text), "<", "\\u003c"));
  literal("\"");
  file_.write(text);
  file_.write("\"");
}

void JsonWriter::value(Seconds time) {
  literal(std::isfinite(time.count()) ? fmt::format("{}", std::round(time.count() * 1e6) / 1e6) : "null");
}

void JsonWriter::literal(std::string_view text) {
  if (std::exchange(needs_comma_, true)) file_.write(",");
  file_.write(text);
}

void JsonWriter::open(std::string_view bracket) {
  literal(bracket);
  needs_comma_ = false;
}

void JsonWriter::close(std::string_view bracket) {
  file_.write(bracket);
  needs_comma_ = true;
}

}  // namespace coord::report
