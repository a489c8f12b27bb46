#include "common/tree/scan.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/tree/file_kinds.hpp"
#include "common/tree/git.hpp"
#include "common/tree/walk.hpp"

namespace coord::tree {
namespace {

std::optional<fs::path> repository_of(fs::path folder) {
  for (std::error_code error; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) return std::nullopt;
  }
  return folder;
}

/// The rules that the repository holds above `folder`. If they ignore the folder itself, it is no part of
/// that repository, and they do not count.
Surroundings surroundings_in(const fs::path& repository, const fs::path& folder) {
  Surroundings around;
  around.rules.add_file(repository / ".git/info/exclude", "");
  for (const fs::path& name : folder.lexically_relative(repository)) {
    if (name == ".") break;
    around.rules.add_file(repository / around.prefix / ".gitignore", around.prefix);
    if (around.rules.ignores(around.prefix + name.string(), EntryKind::folder)) return {};
    around.prefix += name.string() + "/";
  }
  return around;
}

/// Ignore rules do not apply to `more`.
void add_files(const fs::path& folder, const Strings& more, const std::vector<fs::path>& left_out,
               std::set<std::string>& paths) {
  for (const std::string& path : more) {
    if (paths.contains(path)) continue;
    const fs::path file = folder / path;
    const auto holds_file = [&](const fs::path& other) {
      return (file.string() + "/").starts_with(other.string() + "/");
    };
    std::error_code error;
    const bool behind_link = fs::canonical(file.parent_path(), error) != file.parent_path();
    if (!behind_link && std::ranges::none_of(left_out, holds_file)) paths.insert(path);
  }
}

/// The first link on the way to `path`, which may be that file itself. Empty if there is none.
fs::path first_link(const fs::path& top, const fs::path& path) {
  fs::path way;
  for (const fs::path& name : path) {
    way /= name;
    if (std::error_code ignored; fs::is_symlink(top / way, ignored)) return way;
  }
  return {};
}

/// What has to be taken so that some paths lead to their files on another machine.
struct Ways {
  Strings inside;                          ///< Files, and the links to them that stay in the folder.
  std::map<std::string, Strings> outside;  ///< By each link that leaves it: the paths from there.
};

Ways ways_to(const fs::path& top, const Strings& paths) {
  constexpr int most_links = 40;
  Ways ways;
  for (fs::path path : paths) {
    if (std::error_code ignored; !fs::exists(top / path, ignored)) continue;
    for (int links = 0; links < most_links; ++links) {
      const fs::path link = first_link(top, path);
      if (link.empty()) {
        ways.inside.push_back(path);
        break;
      }
      const fs::path target = (link.parent_path() / fs::read_symlink(top / link)).lexically_normal();
      const fs::path rest = path.lexically_relative(link);
      if (!stays_inside(target.native())) {
        ways.outside[link].push_back(rest);
        break;
      }
      ways.inside.push_back(link);
      path = link == path ? target : (target / rest).lexically_normal();
    }
  }
  return ways;
}

/// Adds what `link` points to, under the link's own name.
void add_target(const fs::path& top, const std::string& link, const ScanRules& rules, Scan& found) {
  const fs::path target = fs::canonical(top / link);
  if (!fs::is_directory(target)) {
    if (auto entry = read_entry(target.parent_path(), target.filename()))
      found.entries.emplace_back(std::move(*entry)).path = link;
    return;
  }
  Scan inner = scan(target, rules);
  for (TreeEntry& entry : inner.entries)
    found.entries.emplace_back(std::move(entry)).path.insert(0, link + "/");
  for (const std::string& path : inner.withheld) found.withheld.push_back(fs::path(link) / path);
}

}  // namespace

Scan scan(const fs::path& folder, const ScanRules& rules) {
  std::error_code error;
  const fs::path top = fs::canonical(folder, error);
  if (error) throw Error("cannot read {}: {}", folder.string(), error.message());

  const auto repository = repository_of(top);
  Surroundings around = repository ? surroundings_in(*repository, top) : Surroundings{};
  for (const fs::path& path : rules.left_out) {
    const fs::path real = fs::canonical(path, error);
    if (real.string().starts_with(top.string() + "/")) around.left_out.push_back(real);
  }

  std::set<std::string> paths;
  if (repository) add_files(top, tracked_files(top), around.left_out, paths);
  const Ways ways = ways_to(top, rules.wanted);
  add_files(top, ways.inside, around.left_out, paths);
  Scan found;
  for (const std::string& path : walk(top, around).files) {
    if (paths.contains(path)) continue;
    // A link travels as a link, without what it points to.
    if (!fs::is_symlink(top / path, error) && holds_secrets(top / path)) {
      found.withheld.push_back(path);
    } else {
      paths.insert(path);
    }
  }
  for (const auto& [link, wanted] : ways.outside) {
    paths.erase(link);
    add_target(top, link, {rules.left_out, wanted}, found);
  }
  for (const std::string& path : paths) {
    if (auto entry = read_entry(top, path)) found.entries.push_back(std::move(*entry));
  }
  std::ranges::sort(found.entries, {}, &TreeEntry::path);
  std::ranges::sort(found.withheld);
  return found;
}

}  // namespace coord::tree
