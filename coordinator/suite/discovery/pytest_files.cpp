#include "coordinator/suite/discovery/pytest_files.hpp"

#include <algorithm>
#include <deque>

#include <fnmatch.h>

namespace coord::suite {
namespace {

constexpr std::size_t most_entries = 200'000;

/// The words of `key = ...` and of the indented lines after it, which reads both INI and TOML lists.
Strings words_of(const std::string& settings, std::string_view key) {
  std::string text;
  bool inside = false;
  for (const std::string& whole : split_lines(settings)) {
    const std::string line = whole.substr(0, whole.find('#'));
    const auto equals = line.find('=');
    if (equals != std::string::npos) inside = trim(std::string_view(line).substr(0, equals)) == key;
    if (equals == std::string::npos && line.find_first_not_of(" \t") == 0 && !line.starts_with('"'))
      inside = false;
    if (inside) text += " " + (equals == std::string::npos ? line : line.substr(equals + 1));
  }
  for (const char* separator : {"[\"", "['", "\"]", "']", "\"", "'", ",", "\t"})
    text = replace_all(text, separator, " ");
  Strings words = split(text, ' ');
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "[" || word == "]"; });
  return words;
}

/// The folder of pytest's settings for `root`, and their text.
std::pair<fs::path, std::string> find_settings(const fs::path& root) {
  for (fs::path folder = root;; folder = folder.parent_path()) {
    for (const std::string_view name : {"pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini",
                                        "pyproject.toml", "tox.ini", "setup.cfg"}) {
      const auto text = try_read_file(folder / name);
      if (!text) continue;
      if (contains(name, "pytest") || contains(*text, "pytest]") || contains(*text, "[tool.pytest"))
        return {folder, *text};
    }
    if (!folder.has_relative_path()) return {};
  }
}

bool path_fits(const Strings& patterns, const fs::path& path) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return contains(pattern, "/") ? ::fnmatch(("*/" + pattern).c_str(), path.c_str(), 0) == 0
                                  : ::fnmatch(pattern.c_str(), path.filename().c_str(), 0) == 0;
  });
}

bool is_environment(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "pyvenv.cfg", ignored) || fs::exists(folder / "conda-meta", ignored);
}

bool leads_in_a_circle(const fs::directory_entry& folder) {
  std::error_code ignored;
  if (!folder.is_symlink(ignored)) return false;
  const std::string target = fs::canonical(folder.path(), ignored) / "";
  for (fs::path above = folder.path(); above.has_relative_path();) {
    above = above.parent_path();
    if ((fs::canonical(above, ignored) / "").native().starts_with(target)) return true;
  }
  return false;
}

}  // namespace

Strings pytest_files(const fs::path& root, const Strings& paths) {
  const auto [settings_folder, settings] = find_settings(root);
  Strings names = words_of(settings, "python_files");
  if (names.empty()) names = {"test_*.py", "*_test.py"};
  names.emplace_back("conftest.py");
  const Strings doctests{"test*.txt"};
  Strings passed_over = words_of(settings, "norecursedirs");
  if (passed_over.empty())
    passed_over = {"*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv"};

  std::deque<fs::path> folders;
  for (const std::string& path :
       paths.empty() && settings_folder == root ? words_of(settings, "testpaths") : paths) {
    folders.push_back(root / path);
  }
  std::error_code ignored;
  std::erase_if(folders, [&](const fs::path& folder) { return !fs::is_directory(folder, ignored); });
  if (folders.empty()) folders.push_back(root);

  Strings files;
  for (std::size_t seen = 0; !folders.empty() && seen < most_entries; folders.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(folders.front(), error), end; !error && entry != end;
         entry.increment(error), ++seen) {
      const fs::path& path = entry->path();
      if (entry->is_directory(ignored)) {
        if (!leads_in_a_circle(*entry) && !path_fits(passed_over, path) && !is_environment(path))
          folders.push_back(path);
      } else if (path_fits(path.extension() == ".py" ? names : doctests, path)) {
        files.push_back(path.lexically_normal().lexically_relative(root));
      }
    }
  }
  return files;
}

}  // namespace coord::suite
