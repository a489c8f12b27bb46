#include "agent/runners/gtest/end_checks.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include <fcntl.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

using namespace std::string_view_literals;
using Marks = std::initializer_list<std::string_view>;

/// Whether one of `marks` is among the file's first `limit` bytes. Throws an `Error`.
bool file_holds(const fs::path& path, Marks marks,
                std::size_t limit = std::numeric_limits<std::size_t>::max()) {
  constexpr std::size_t overlap = 64;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Error("cannot read {}: {}", path.string(), errno_text());
  std::string bytes;
  const auto is_there = [&](std::string_view mark) {
    return ::memmem(bytes.data(), bytes.size(), mark.data(), mark.size()) != nullptr;
  };
  for (std::size_t passed = 0; passed < limit && read_some(file.get(), bytes) == ReadStatus::data;) {
    if (std::ranges::any_of(marks, is_there)) return true;
    const std::size_t done = bytes.size() - std::min(bytes.size(), overlap);
    bytes.erase(0, done);
    passed += done;
  }
  return false;
}

Strings libraries_of(const fs::path& program) {
  Strings paths;
  for (const std::string& line : split_lines(capture({.command = {"ldd", program.string()}}).out)) {
    const auto arrow = line.find(" => ");
    const auto address = line.rfind(" (0x");
    const std::size_t start = arrow == std::string::npos ? 0 : arrow + 4;
    if (address != std::string::npos && address > start && contains(line, "/"))
      paths.emplace_back(trim(line.substr(start, address - start)));
  }
  return paths;
}

bool has_global_teardown(const fs::path& program) {
  const Marks environment{"N7testing11EnvironmentE\0"sv};
  // GPU libraries take gigabytes, but their symbols come first.
  constexpr std::size_t library_start = std::size_t{16} << 20U;
  return file_holds(program, environment) ||
         std::ranges::any_of(libraries_of(program), [&](const std::string& library) {
           return file_holds(library, environment, library_start);
         });
}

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
    if (file_holds(program, {"__asan_init", "__lsan_init", "__tsan_init", "__hwasan_init"}))
      return "has a sanitizer that reports at exit";
    if (file_holds(program, {".gcda\0"sv, "LLVM_PROFILE_FILE"})) return "writes its coverage at exit";
    if (has_global_teardown(program)) return "has a global tear-down";
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("may have a global tear-down ({})", error.what());
  }
}

}  // namespace coord::runners
