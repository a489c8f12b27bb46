#include "common/model/placeholders.hpp"

#include <algorithm>
#include <optional>

#include "common/base/error.hpp"

namespace coord {
namespace {

constexpr std::string_view env_prefix = "env:";

/// Returns the text with `fill(name)` in place of each `{name}`.
template <class Fill>
std::string substitute(std::string_view text, Fill fill) {
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      result += rest.front();
      rest.remove_prefix(2);
    } else if (rest.front() != '{') {
      result += rest.front();
      rest.remove_prefix(1);
    } else if (const auto end = rest.find('}'); end != std::string_view::npos) {
      result += fill(rest.substr(1, end - 1));
      rest.remove_prefix(end + 1);
    } else {
      throw Error("a placeholder is not closed in {}; write {{{{ for a brace", json_quote(text));
    }
  }
  return result;
}

/// As in a shell, the default also stands for an empty value.
std::optional<std::string> variable_value(std::string_view reference, const Environment* env) {
  const auto separator = reference.find(":-");
  const std::string name(reference.substr(0, separator));
  if (name.empty() || name.find_first_of(":={ ") != std::string::npos) return std::nullopt;
  if (env != nullptr) {
    if (const auto found = env->find(name); found != env->end() && !found->second.empty())
      return found->second;
  }
  return std::string(separator == std::string_view::npos ? "" : reference.substr(separator + 2));
}

std::string placeholder_value(std::string_view name, const Placeholders& values) {
  if (name == "root") return values.root;
  if (name == "file") return values.file;
  if (name == "tmp") return values.tmp;
  if (name == "junit") return values.junit;
  if (name == "python") return join(values.python, " ");
  if (name == "args") return join(values.args, " ");
  if (name == "gpus") return std::to_string(values.gpus);
  if (name == "gpu_workers") return std::to_string(values.gpu_workers);
  if (name == "gpu_share") return fmt::format("{:.4g}", 1.0 / std::max(values.gpu_workers, 1));
  if (name.starts_with(env_prefix)) {
    if (auto value = variable_value(name.substr(env_prefix.size()), values.env)) return *value;
  }
  const Strings valid{"root", "file", "tmp", "junit", "python", "args", "gpus", "gpu_workers", "gpu_share"};
  const std::string nearest = name.starts_with("env") ? "env:NAME:-default" : nearest_word(name, valid);
  throw Error("unknown placeholder {{{}}}; did you mean {{{}}}? Write {{{{ for a brace", printable(name),
              nearest);
}

}  // namespace

void check_placeholders(std::string_view text) { expand(text, {}); }

bool uses_placeholder(std::string_view text, std::string_view name) {
  bool found = false;
  substitute(text, [&](std::string_view used) {
    found = found || used == name;
    return "";
  });
  return found;
}

bool uses_placeholder(const Strings& words, std::string_view name) {
  return std::ranges::any_of(words, [&](const std::string& word) { return uses_placeholder(word, name); });
}

std::string escape_braces(std::string_view text) {
  return replace_all(replace_all(std::string(text), "{", "{{"), "}", "}}");
}

std::string expand(std::string_view text, const Placeholders& values) {
  return substitute(text, [&](std::string_view name) { return placeholder_value(name, values); });
}

Strings expand(const Strings& words, const Placeholders& values) {
  Strings result;
  for (const std::string& word : words) {
    if (word == "{python}") {
      result.insert(result.end(), values.python.begin(), values.python.end());
    } else if (word == "{args}") {
      result.insert(result.end(), values.args.begin(), values.args.end());
    } else {
      result.push_back(expand(word, values));
    }
  }
  return result;
}

}  // namespace coord
