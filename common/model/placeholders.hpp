#pragma once

#include <string>
#include <string_view>

#include "common/base/environment.hpp"

namespace coord {

/// What `{root}`, `{file}` and the others stand for in one job.
struct Placeholders {
  std::string root;
  std::string file;
  std::string tmp;
  std::string junit;
  Strings python;
  Strings args;
  int gpus = 0;
  int gpu_workers = 1;
  const Environment* env = nullptr;  ///< For `{env:NAME:-default}`.
};

/// Throws an `Error` for an unknown or unclosed placeholder, which names the nearest valid one.
void check_placeholders(std::string_view text);

/// Whether the text holds `{name}`.
bool uses_placeholder(std::string_view text, std::string_view name);
bool uses_placeholder(const Strings& words, std::string_view name);

/// What `expand` turns into `text`.
std::string escape_braces(std::string_view text);

/// `{{` and `}}` are braces. A list is joined by spaces. Throws as `check_placeholders` does.
std::string expand(std::string_view text, const Placeholders& values);
/// A word that is just `{python}` or `{args}` becomes as many words as that list has.
Strings expand(const Strings& words, const Placeholders& values);

}  // namespace coord
