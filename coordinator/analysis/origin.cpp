#include "coordinator/analysis/origin.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord::analysis {
namespace {

struct Frame {
  std::string_view path;
  std::string_view line;
  std::string_view rest;  ///< What follows the number.
};

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

/// `  File "a.py", line 3, in f`. A stack dump has no second comma.
std::optional<Frame> python_frame(std::string_view text) {
  constexpr std::string_view opening = "  File \"";
  constexpr std::string_view middle = "\", line ";
  if (!text.starts_with(opening)) return std::nullopt;
  text.remove_prefix(opening.size());
  const auto end = text.find(middle);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view line = leading_digits(text.substr(end + middle.size()));
  return Frame{text.substr(0, end), line, text.substr(end + middle.size() + line.size())};
}

/// "a.py:3: in f", "a.py:3: KeyError", "a.py:3: ", "a.cc:3: Failure" or "a.cc:3: FAILED: CHECK( x )".
std::optional<Frame> located_frame(std::string_view text) {
  if (text.empty() || text.starts_with("E ") || contains(" \t>", text.substr(0, 1))) return std::nullopt;
  const auto colon = text.find(':');
  if (colon == std::string_view::npos || !contains(text.substr(0, colon), ".")) return std::nullopt;
  const std::string_view line = leading_digits(text.substr(colon + 1));
  const std::string_view after = text.substr(colon + 1 + line.size());
  if (line.empty() || !after.starts_with(':')) return std::nullopt;
  const std::string_view rest = trim(after.substr(1));
  if (rest.starts_with("FAILED:")) return Frame{text.substr(0, colon), line, "Failure"};
  if (contains(rest.substr(rest.starts_with("in ") ? 3 : 0), " ")) return std::nullopt;
  return Frame{text.substr(0, colon), line, rest};
}

/// Python ends a traceback with "KeyError: 'x'" or "numpy.AxisError: ...".
bool names_exception(std::string_view line, std::string_view type) {
  const std::string_view name = line.substr(0, line.find(':'));
  return !type.empty() && name.ends_with(type) && !contains(name, " ");
}

/// The calls that led to the failure, the innermost last. The text may go on to a teardown's failure.
std::vector<Frame> frames_of(const Result& result) {
  std::vector<Frame> frames;
  bool is_dump = false;
  bool is_guilty_thread = false;
  for (std::string_view text = result.text; !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (contains(line, "(most recent call first)")) {
      // Unless a thread is marked as current, the main one counts, which comes last.
      if (is_guilty_thread) break;
      is_dump = true;
      is_guilty_thread = line.starts_with("Current thread");
      frames.clear();
    } else if (const auto frame = python_frame(line)) {
      frames.push_back(*frame);
    } else if (is_dump) {
      continue;
    } else if (const auto located = located_frame(line)) {
      frames.push_back(*located);
      const std::string_view rest = located->rest;
      if ((!rest.empty() && rest == result.type) || rest == "Failure") break;
    } else if (!frames.empty() && names_exception(line, result.type)) {
      break;
    }
  }
  if (is_dump) std::ranges::reverse(frames);
  return frames;
}

/// Unrelated tests fail in the same `assert_allclose` or `assertEqual`, so its caller is what tells.
bool is_assertion_helper(const Frame& frame) {
  constexpr std::array parts{"/testing/", "/unittest/", "/_pytest/", "/contextlib.py", "test_util.py"};
  const bool outside_suite = frame.path.starts_with('/') || frame.path.starts_with("../");
  return outside_suite &&
         std::ranges::any_of(parts, [&](const char* part) { return contains(frame.path, part); });
}

/// Nodes differ in where they keep Python and the suite.
std::string_view portable_path(std::string_view path, std::string_view file) {
  constexpr std::string_view packages = "-packages/";
  if (const auto at = path.rfind(packages); at != std::string_view::npos)
    return path.substr(at + packages.size());
  if (const auto at = path.rfind("/lib/python3"); at != std::string_view::npos)
    return path.substr(path.find('/', at + 5) + 1);
  if (!path.starts_with('/')) return path;
  return path.ends_with(fmt::format("/{}", file)) ? file : path.substr(path.rfind('/') + 1);
}

}  // namespace

std::string origin_of(const Result& result, std::string_view file) {
  const std::vector<Frame> frames = frames_of(result);
  if (frames.empty()) return {};
  auto frame = frames.rbegin();
  if (result.type == "AssertionError" || result.type == "Failed") {
    frame = std::find_if(frames.rbegin(), frames.rend(), [&](const Frame& each) {
      return !is_assertion_helper(each) || portable_path(each.path, file) == file;
    });
    if (frame == frames.rend()) frame = frames.rbegin();
  }
  return fmt::format("{}:{}", portable_path(frame->path, file), frame->line);
}

}  // namespace coord::analysis
