#include "coordinator/suite/discovery/file_finder.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/glob.hpp"

namespace coord::suite {

Strings FileFinder::find(std::string_view glob) {
  Strings names = split(glob, '/');
  std::erase_if(names, [](const std::string& name) { return name.empty() || name == "."; });
  const auto both_any_depth = [](const auto& one, const auto& next) { return one == "**" && next == "**"; };
  names.erase(std::unique(names.begin(), names.end(), both_any_depth), names.end());
  if (!names.empty() && names.back() == "**") names.emplace_back("*");
  Strings found;
  if (!names.empty()) walk("", names, found);
  return found;
}

void FileFinder::walk(const std::string& folder, std::span<const std::string> names, Strings& found) {
  const std::string& wanted = names.front();
  const auto rest = names.subspan(1);
  if (wanted == "**") return walk_any_depth(folder, names, found);
  if (wanted == ".." && !rest.empty()) return walk(folder + "../", rest, found);
  for (const Entry& entry : entries(folder)) {
    if (entry.is_folder == rest.empty() || (entry.name.starts_with('.') && !wanted.starts_with('.')))
      continue;
    if (!glob_matches(wanted, entry.name)) continue;
    if (rest.empty()) {
      found.push_back(folder + entry.name);
    } else {
      walk(folder + entry.name + "/", rest, found);
    }
  }
}

void FileFinder::walk_any_depth(const std::string& folder, std::span<const std::string> names,
                                Strings& found) {
  walk(folder, names.subspan(1), found);
  for (const Entry& entry : entries(folder)) {
    if (worth_entering(folder, entry)) walk_any_depth(folder + entry.name + "/", names, found);
  }
}

bool FileFinder::worth_entering(const std::string& folder, const Entry& entry) {
  if (!entry.is_folder || entry.name.starts_with('.')) return false;
  if (entry.name == "__pycache__" || entry.name == "node_modules") return false;
  if (entry.is_link) {
    // A link to a folder that the walk came through, or to one above such a folder, would never end.
    std::error_code ignored;
    const std::string target = (fs::canonical(root_ / folder / entry.name, ignored) / "").string();
    for (fs::path passed = fs::path(folder).parent_path();; passed = passed.parent_path()) {
      if ((fs::canonical(root_ / passed, ignored) / "").string().starts_with(target)) return false;
      if (passed.empty()) break;
    }
  }
  return std::ranges::none_of(entries(folder + entry.name + "/"), [](const Entry& inner) {
    return inner.name == "pyvenv.cfg" || inner.name == "conda-meta";
  });
}

const std::vector<FileFinder::Entry>& FileFinder::entries(const std::string& folder) {
  const auto [place, is_new] = folders_.try_emplace(folder);
  if (!is_new) return place->second;
  std::error_code error;
  for (fs::directory_iterator at(root_ / folder, error), end; !error && at != end; at.increment(error)) {
    std::error_code broken_link;
    const bool is_folder = at->is_directory(broken_link);
    if (is_folder || at->is_regular_file(broken_link)) {
      place->second.push_back({at->path().filename().string(), is_folder, at->is_symlink(broken_link)});
    }
  }
  if (error) {
    warnings_.push_back(
        fmt::format("cannot look for tests in {}: {}", (root_ / folder).string(), error.message()));
  }
  return place->second;
}

}  // namespace coord::suite
