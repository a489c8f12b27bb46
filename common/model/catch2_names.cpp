#include "common/model/catch2_names.hpp"

namespace coord {

std::string catch2_spec(std::string_view name) {
  // Catch2 looks for this prefix after it has removed the escapes.
  if (name.starts_with("exclude:")) return "\"*" + catch2_spec(name.substr(1)).substr(1);
  std::string spec = "\"";
  for (const char letter : name) {
    if (std::string_view("\\,[]~\"").find(letter) != std::string_view::npos) spec += '\\';
    spec += letter;
  }
  return spec + '"';
}

}  // namespace coord
