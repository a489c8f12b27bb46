#include "common/model/catch2_names.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"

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

std::string catch2_escaped(std::string_view name) {
  const bool is_utf8 = valid_utf8(std::string(name)) == name;
  std::string escaped;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = byte >= 0x80 ? is_utf8 : byte >= 0x20 && byte != 0x7F;
    escaped += is_plain ? std::string(1, letter) : fmt::format("\\x{:02X}", byte);
  }
  return escaped;
}

std::string catch2_unescaped(std::string_view name) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string bytes;
  while (!name.empty()) {
    const bool is_escape = name.size() >= 4 && name.starts_with("\\x") &&
                           name.substr(2, 2).find_first_not_of(digits) == std::string_view::npos;
    bytes += is_escape ? static_cast<char>(digits.find(name[2]) * 16 + digits.find(name[3])) : name.front();
    name.remove_prefix(is_escape ? 4 : 1);
  }
  return bytes;
}

}  // namespace coord
