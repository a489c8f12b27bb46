#include "agent/runners/gtest/cases.hpp"

#include <fmt/core.h>

#include "common/model/gtest_ids.hpp"

namespace coord::runners {
namespace {

/// Bytes that are not UTF-8 are spelled out, so that two names stay two.
std::string as_text(const std::string& name) {
  if (valid_utf8(name) == name) return name;
  std::string text;
  for (const unsigned char byte : name)
    text += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  return text;
}

}  // namespace

bool GtestCase::disabled() const { return contains("/" + suite + "/" + name, "/DISABLED_"); }

TestCase GtestCase::in(const std::string& file) const {
  return {.id = file + "::" + as_text(suite) + "." + as_text(name),
          .classname = replace_all(file, "/", ".") + "." + as_text(suite),
          .name = as_text(name)};
}

Strings GtestCase::ids_in(const std::string& file) const {
  Strings ids = gtest_ids(file + "::" + as_text(suite), as_text(name));
  ids.push_back(file);
  return ids;
}

}  // namespace coord::runners
