#include "coordinator/suite/ctest/build_folder.hpp"

#include "coordinator/suite/discovery/pytest_files.hpp"

namespace coord::suite {
namespace {

Strings lines_of_file(const fs::path& file) {
  return split_lines(without_byte_order_mark(try_read_file(file).value_or("")));
}

std::string value_in_file(const fs::path& file, std::string_view key) {
  for (const std::string& line : lines_of_file(file)) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return "";
}

}  // namespace

bool is_ctest_folder(const fs::path& folder) {
  std::error_code ignored;
  const auto has = [&](const char* name) { return fs::exists(folder / name, ignored); };
  if (has("CTestTestfile.cmake") && !has("CMakeLists.txt")) return true;
  return (has("CTestTestfile.cmake") || has("CMakeCache.txt")) && pytest_files(folder, {}).empty();
}

std::string ctest_program(const fs::path& folder) {
  const std::string program = value_in_file(folder / "CMakeCache.txt", "CMAKE_CTEST_COMMAND:INTERNAL=");
  std::error_code ignored;
  return fs::is_regular_file(program, ignored) ? program : "ctest";
}

Seconds ctest_default_timeout(const fs::path& folder) {
  constexpr Seconds usual{1500};
  const Seconds stated =
      parse_duration(value_in_file(folder / "DartConfiguration.tcl", "TimeOut:")).value_or(usual);
  return stated > Seconds::zero() ? stated : usual;
}

std::map<std::string, Seconds> ctest_costs(const fs::path& folder) {
  std::map<std::string, Seconds> costs;
  for (const std::string& line : lines_of_file(folder / "Testing/Temporary/CTestCostData.txt")) {
    if (line == "---") break;  // The names of the last failures follow.
    Strings words = split(line, ' ');
    if (words.size() < 3 || parse_integer(words[words.size() - 2]).value_or(0) <= 0) continue;
    const auto time = parse_duration(words.back());
    words.resize(words.size() - 2);
    if (time) costs[join(words, " ")] = *time;
  }
  return costs;
}

}  // namespace coord::suite
