#include "agent/runners/json_fields.hpp"

#include <algorithm>

#include "common/model/limits.hpp"

namespace coord::runners::json_fields {
namespace {

bool nests_too_deep(std::string_view line) {
  std::size_t depth = 0;
  bool in_text = false;
  for (std::size_t at = 0; at < line.size() && depth <= limits::nesting; ++at) {
    const char byte = line[at];
    if (byte == '"') {
      in_text = !in_text;
    } else if (in_text) {
      if (byte == '\\') ++at;
    } else if (byte == '[' || byte == '{') {
      ++depth;
    } else if ((byte == ']' || byte == '}') && depth > 0) {
      --depth;
    }
  }
  return depth > limits::nesting;
}

}  // namespace

Json parse(std::string_view line) {
  expect(!nests_too_deep(line), "less nesting");
  Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  expect(!json.is_discarded(), "a line of JSON");
  return json;
}

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

void expect(bool holds, std::string_view what) {
  if (!holds) throw Error("the worker's protocol was broken: expected {}", what);
}

std::string_view pop_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(names.size(), name.size() + 1));
  return trim(name);
}

}  // namespace coord::runners::json_fields
