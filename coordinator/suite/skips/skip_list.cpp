#include <algorithm>

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "coordinator/suite/skips/skip_rule.hpp"

namespace coord::suite {
namespace {

using nlohmann::json;

SkippedTest listed_test(std::string_view entry, const std::string& name) {
  const std::string text(trim(entry));
  const auto bracket = text.find('[');
  const bool is_key = text.ends_with(')') && contains(text, " (") && !contains(text, "::");
  const bool is_id = contains(text.substr(0, bracket), "::") && text.find('*') >= bracket;
  using enum SkippedTest::Form;
  return {text, name, is_key ? key : is_id ? id : pattern};
}

/// A `#` starts a comment, except among a test's parameters.
std::string_view without_comment(std::string_view line) {
  int depth = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '[') ++depth;
    if (line[at] == ']') --depth;
    if (line[at] == '#' && depth <= 0 && (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t')) {
      return line.substr(0, at);
    }
  }
  return line;
}

std::vector<SkippedTest> parse_lines(std::string_view text, const std::string& name) {
  if (text.find('\0') != std::string_view::npos || valid_utf8(text) != text) {
    throw Error("{} is not UTF-8 text. A list has one test on each line, or is JSON", name);
  }
  std::vector<SkippedTest> tests;
  for (const std::string& line : split(replace_all(text, "\r", "\n"), '\n')) {
    if (const auto entry = trim(without_comment(line)); !entry.empty())
      tests.push_back(listed_test(entry, name));
  }
  return tests;
}

json parse_json(std::string_view text, const std::string& name) {
  const auto bound_depth = [&](int depth, json::parse_event_t, json&) {
    if (static_cast<std::size_t>(depth) > limits::nesting)
      throw Error("{}: values are nested too deeply", name);
    return true;
  };
  try {
    return json::parse(text, bound_depth);
  } catch (const json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    const std::string_view cause = error.what();
    throw Error("{}:{}: not valid JSON: {}", name, line, valid_utf8(cause.substr(cause.find(": ") + 2, 160)));
  } catch (const json::out_of_range&) {
    throw Error("{}: a number is out of range", name);
  }
}

/// A slow test has its seconds. A disabled one has `[number, address, [platforms]]`, or that without the
/// number.
void read_details(const json& details, SkippedTest& test) {
  if (details.is_number()) return;
  const auto is_text = [](const json& item) { return item.is_string(); };
  if (!details.is_array() || details.empty() || !details.back().is_array() ||
      !std::ranges::all_of(details.back(), is_text)) {
    throw Error("{}: '{}' has neither seconds nor [issue, [platforms]]. Is this a list of tests?",
                test.origin, test.text);
  }
  for (const json& platform : details.back())
    test.platforms.push_back(to_lower(trim(platform.get<std::string>())));
  if (details.size() > 1 && is_text(details[details.size() - 2])) {
    test.note = details[details.size() - 2].get<std::string>();
  }
}

}  // namespace

std::vector<SkippedTest> parse_skip_list(std::string_view text, const std::string& name) {
  const std::string_view start = trim(text);
  if (!start.starts_with('{') && !start.starts_with('[') && !to_lower(name).ends_with(".json")) {
    return parse_lines(text, name);
  }
  const json document = parse_json(text, name);
  if (!document.is_structured()) throw Error("{} holds no list of tests", name);
  std::vector<SkippedTest> tests;
  for (auto entry = document.begin(); entry != document.end(); ++entry) {
    if (document.is_object()) {
      read_details(*entry, tests.emplace_back(listed_test(entry.key(), name)));
    } else if (entry->is_string()) {
      tests.push_back(listed_test(entry->get<std::string>(), name));
    } else {
      throw Error("{}: item {} is not a test's id in quotes", name, tests.size() + 1);
    }
  }
  return tests;
}

}  // namespace coord::suite
