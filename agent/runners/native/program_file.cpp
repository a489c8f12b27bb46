#include "agent/runners/native/program_file.hpp"

#include <algorithm>
#include <cstring>

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

Fd open_to_read(const fs::path& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Error("cannot read {}: {}", path.string(), errno_text());
  return file;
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

}  // namespace

bool file_holds(const fs::path& path, Marks marks, std::size_t limit) {
  constexpr std::size_t overlap = 64;
  const Fd file = open_to_read(path);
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

std::vector<fs::path> libraries_holding(const fs::path& program, Marks marks) {
  // GPU libraries take gigabytes, but their symbols come first.
  constexpr std::size_t library_start = std::size_t{16} << 20U;
  std::vector<fs::path> found;
  for (const std::string& library : libraries_of(program)) {
    if (file_holds(library, marks, library_start)) found.emplace_back(library);
  }
  return found;
}

bool program_holds(const fs::path& program, Marks marks) {
  return file_holds(program, marks) || !libraries_holding(program, marks).empty();
}

std::string symbol_names(const fs::path& program) {
  const Fd file = open_to_read(program);
  const auto size = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
  const auto read_at = [&](std::size_t offset, void* into, std::size_t count) {
    return ::pread(file.get(), into, count, static_cast<off_t>(offset)) == static_cast<ssize_t>(count);
  };
  Elf64_Ehdr header{};
  if (!read_at(0, &header, sizeof header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64)
    return "";
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!read_at(header.e_shoff, sections.data(), sections.size() * sizeof(Elf64_Shdr))) return "";
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return "";
  const Elf64_Shdr& strings = sections[table->sh_link];
  std::string names(std::min<std::size_t>(strings.sh_size, size), '\0');
  if (!read_at(strings.sh_offset, names.data(), names.size())) names.clear();
  return names;
}

std::optional<std::string> instrumentation_of(const fs::path& program) {
  using namespace std::string_view_literals;
  if (file_holds(program, {"__asan_init", "__lsan_init", "__tsan_init", "__hwasan_init"}))
    return "has a sanitizer that reports at exit";
  if (file_holds(program, {".gcda\0"sv, "LLVM_PROFILE_FILE"})) return "writes its coverage at exit";
  return std::nullopt;
}

}  // namespace coord::runners
