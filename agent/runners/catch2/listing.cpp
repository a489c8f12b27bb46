#include "agent/runners/catch2/listing.hpp"

#include <algorithm>
#include <utility>

#include <pugixml.hpp>

#include "common/model/catch2_names.hpp"

namespace coord::runners {

std::string Catch2Case::key() const { return std::string(trim(catch2_unescaped(name))); }

std::strong_ordering Catch2Case::operator<=>(const Catch2Case& other) const {
  return line != other.line ? line <=> other.line : key() <=> other.key();
}

std::optional<std::vector<Catch2Case>> parse_catch2_listing(std::string_view xml) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_escapes | pugi::parse_ws_pcdata_single,
                            pugi::encoding_utf8) ||
      !document.child("MatchingTests"))
    return std::nullopt;
  std::vector<Catch2Case> cases;
  for (const pugi::xml_node test : document.child("MatchingTests").children("TestCase"))
    cases.push_back({test.child_value("Name"), test.child("SourceInfo").child("Line").text().as_int()});
  return cases;
}

void respell_catch2_names(std::string_view plain_listing, std::vector<Catch2Case>& cases) {
  const Strings lines = split(plain_listing, '\n');
  auto next = lines.begin();
  for (Catch2Case& test : cases) {
    const auto count = std::ranges::count(test.name, '\n') + 1;
    if (lines.end() - next < count) return;
    Catch2Case plain{join(Strings(next, next + count), "\n"), test.line};
    next += count;
    if (test.name.starts_with('#') && plain.name.starts_with('"'))
      plain.name = plain.name.substr(1, plain.name.size() - 2);
    if (plain == test) test = std::move(plain);
  }
}

std::vector<Catch2ListedName> parse_catch2_names(std::string_view output) {
  std::vector<Catch2ListedName> names;
  Strings above;
  for (const std::string& line : split(output, '\n')) {
    const auto place = line.rfind("\t@");
    const auto number = parse_integer(trim(line.substr(line.rfind(':') + 1)));
    if (place == std::string::npos || !number) {
      above.push_back(line);
      continue;
    }
    std::string name = line.substr(0, place);
    // A name that starts with a hash is in quotes.
    const auto is_quoted = [](const std::string& first) { return first.starts_with("\"#"); };
    const auto first = std::ranges::find_if(above, is_quoted);
    if (name.ends_with('"') && (is_quoted(name) || first != above.end())) {
      (is_quoted(name) ? name : *first).erase(0, 1);
      name.pop_back();
    }
    names.push_back({{std::move(name), static_cast<int>(*number)}, std::exchange(above, {})});
  }
  return names;
}

}  // namespace coord::runners
