#include "coordinator/report/json/json_text.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace coord::report {

void JsonText::separate() {
  const char last = bytes_.empty() ? '\n' : bytes_.back();
  if (last != '{' && last != '[' && last != ':' && last != '\n') bytes_ += ',';
}

JsonText& JsonText::open(char bracket) { return json({&bracket, 1}); }

JsonText& JsonText::close(char bracket) {
  bytes_ += bracket;
  return *this;
}

JsonText& JsonText::key(std::string_view name) {
  json("\"").bytes_.append(name).append("\":");
  return *this;
}

JsonText& JsonText::text(std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(value, is_plain)) return json(json_quote(value));
  json("\"").bytes_.append(value).push_back('"');
  return *this;
}

JsonText& JsonText::number(std::int64_t value) {
  const fmt::format_int digits(value);
  return json({digits.data(), digits.size()});
}

JsonText& JsonText::seconds(Seconds value) {
  constexpr std::int64_t million = 1'000'000;
  if (!(value.count() >= 0 && value.count() < 1e12)) return json(compact_json(value));
  const std::int64_t microseconds = std::llround(value.count() * million);
  const fmt::format_int padded(million + microseconds % million);
  const std::string_view decimals(padded.data() + 1, padded.size() - 1);
  number(microseconds / million).bytes_.push_back('.');
  bytes_.append(decimals.substr(0, std::max<std::size_t>(decimals.find_last_not_of('0') + 1, 1)));
  return *this;
}

JsonText& JsonText::json(std::string_view value) {
  separate();
  bytes_ += value;
  return *this;
}

JsonText& JsonText::optional_text(std::string_view name, std::string_view value) {
  return value.empty() ? *this : key(name).text(value);
}

JsonText& JsonText::end_line() { return close('\n'); }

}  // namespace coord::report
