#include "common/model/gtest_ids.hpp"

#include <algorithm>

namespace coord {

Strings gtest_ids(const std::string& suite_id, const std::string& name) {
  const std::string function = name.substr(0, name.find('/'));
  return {suite_id + "." + name, suite_id + "::" + name, suite_id + "." + function,
          suite_id + "::" + function, suite_id};
}

std::string gtest_pattern(std::string name, std::string_view special) {
  const auto is_special = [&](char letter) { return special.find(letter) != std::string_view::npos; };
  std::ranges::replace_if(name, is_special, '?');
  return name;
}

}  // namespace coord
