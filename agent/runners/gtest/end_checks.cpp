#include "agent/runners/gtest/end_checks.hpp"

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
    return !file_holds(program, {".symtab\0"sv}) ||
           file_holds(program, {"17TearDownTestSuiteEv", "16TearDownTestCaseEv"}, whole_file,
                      "N7testing4Test");
  } catch (const Error&) {
    return true;
  }
}

}  // namespace coord::runners
