#include "agent/runners/gtest/report.hpp"

#include <nlohmann/json.hpp>

namespace coord::runners {
namespace {

using Json = nlohmann::json;

// GoogleTest writes a byte above 127 as `\u00XX` where `char` is signed, and as it is elsewhere. So the file
// is read as Latin-1, and each name is turned back into bytes.
std::string from_latin1(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) append_utf8(text, byte);
  return text;
}

std::string name_in(const Json& object) {
  std::string bytes;
  for (std::string_view rest = object.at("name").get_ref<const std::string&>(); !rest.empty();) {
    bytes += static_cast<char>(pop_code_point(rest));
  }
  return bytes;
}

}  // namespace

std::optional<GtestReport> take_gtest_report(const fs::path& file) {
  const auto bytes = try_read_file(file);
  if (!bytes) return std::nullopt;
  std::error_code ignored;
  fs::remove(file, ignored);
  try {
    GtestReport report;
    const Json json = Json::parse(from_latin1(*bytes));
    for (const Json& suite : json.at("testsuites")) {
      for (const Json& test : suite.at("testsuite")) {
        const GtestCase& added = report.cases.emplace_back(GtestCase{name_in(suite), name_in(test)});
        if (test.value("result", "") == "SKIPPED") report.skipped.insert(added.full_name());
      }
    }
    return report;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::vector<GtestCase> parse_printed_listing(std::string_view output) {
  std::vector<GtestCase> cases;
  std::string suite;
  for (const std::string& line : split_lines(output)) {
    const std::string entry = line.substr(0, line.find("  # "));
    if (!entry.starts_with("  ")) {
      suite = entry.ends_with('.') ? entry.substr(0, entry.size() - 1) : "";
    } else if (!suite.empty()) {
      cases.push_back({suite, entry.substr(2)});
    }
  }
  return cases;
}

}  // namespace coord::runners
