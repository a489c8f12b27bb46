#include "agent/runners/gtest/end_checks.hpp"

#include <algorithm>

#include "agent/runners/native/program_file.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

using namespace std::string_view_literals;

/// By the names that the compiler gives to the factories of TEST and TEST_P, as texts of their own and not
/// inside a symbol. GCC puts a star before that of a local type. A script has none, nor has a build with
/// -fno-rtti.
bool has_type_information(const fs::path& program) {
  return file_holds(program,
                    {"\0N7testing8internal15TestFactoryImplI"sv, "*N7testing8internal15TestFactoryImplI"sv,
                     "\0N7testing8internal24ParameterizedTestFactoryI"sv,
                     "*N7testing8internal24ParameterizedTestFactoryI"sv});
}

/// Whether a class other than `testing::Test` has the method.
bool overrides(std::string_view symbols, std::string_view method) {
  for (auto at = symbols.find(method); at != std::string_view::npos; at = symbols.find(method, at + 1)) {
    if (!symbols.substr(0, at).ends_with("N7testing4Test")) return true;
  }
  return false;
}

bool has_tests_in_library(const fs::path& program) {
  return std::ranges::any_of(
      libraries_holding(program, {"23MakeAndRegisterTestInfo"}),
      [](const fs::path& library) { return !library.filename().string().starts_with("libgtest.so"); });
}

}  // namespace

std::optional<std::string> end_check_of(const fs::path& program, std::string_view listed) {
  if (!contains(listed, "Running main() from ")) return "has a main function of its own";
  try {
    if (!has_type_information(program)) return "has no type information to rule out a global tear-down";
    if (file_holds(program, {"N7testing8internal14FunctionMockerI"})) return "checks its mocks at exit";
    if (auto added = instrumentation_of(program)) return added;
    if (program_holds(program, {"N7testing11EnvironmentE\0"sv})) return "has a global tear-down";
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("may have a global tear-down ({})", error.what());
  }
}

bool may_have_suite_tear_down(const fs::path& program) {
  try {
    const std::string names = symbol_names(program);
    // Each file with tests has such a local symbol. If those are gone, so are those of local fixtures.
    return !contains(names, "_GLOBAL__sub_I_") || overrides(names, "17TearDownTestSuiteEv") ||
           overrides(names, "16TearDownTestCaseEv") || has_tests_in_library(program);
  } catch (const Error&) {
    return true;
  }
}

}  // namespace coord::runners
