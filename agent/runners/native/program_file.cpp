#include "agent/runners/native/program_file.hpp"

#include <algorithm>
#include <cstring>

#include <fcntl.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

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

}  // namespace

bool file_holds(const fs::path& path, Marks marks, std::size_t limit, std::string_view unless_after) {
  constexpr std::size_t overlap = 64;
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Error("cannot read {}: {}", path.string(), errno_text());
  std::string bytes;
  const auto is_there = [&](std::string_view mark) {
    for (std::size_t at = unless_after.size(); at < bytes.size(); ++at) {
      const void* found = ::memmem(&bytes[at], bytes.size() - at, mark.data(), mark.size());
      if (found == nullptr) break;
      at = static_cast<const char*>(found) - bytes.data();
      if (unless_after.empty() || !std::string_view(bytes).substr(0, at).ends_with(unless_after)) return true;
    }
    return false;
  };
  for (std::size_t passed = 0; passed < limit && read_some(file.get(), bytes) == ReadStatus::data;) {
    if (std::ranges::any_of(marks, is_there)) return true;
    const std::size_t done = bytes.size() - std::min(bytes.size(), overlap);
    bytes.erase(0, done);
    passed += done;
  }
  return false;
}

bool program_holds(const fs::path& program, Marks marks) {
  // GPU libraries take gigabytes, but their symbols come first.
  constexpr std::size_t library_start = std::size_t{16} << 20U;
  return file_holds(program, marks) ||
         std::ranges::any_of(libraries_of(program), [&](const std::string& library) {
           return file_holds(library, marks, library_start);
         });
}

std::optional<std::string> instrumentation_of(const fs::path& program) {
  using namespace std::string_view_literals;
  if (file_holds(program, {"__asan_init", "__lsan_init", "__tsan_init", "__hwasan_init"}))
    return "has a sanitizer that reports at exit";
  if (file_holds(program, {".gcda\0"sv, "LLVM_PROFILE_FILE"})) return "writes its coverage at exit";
  return std::nullopt;
}

}  // namespace coord::runners
