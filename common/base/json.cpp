#include "common/base/json.hpp"

#include "common/base/text.hpp"

namespace coord {

std::string compact_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string pretty_json(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string json_quote(std::string_view text) { return compact_json(text); }

}  // namespace coord
