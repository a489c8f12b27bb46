#include "coordinator/suite/discovery/changed_files.hpp"

#include <algorithm>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::suite {

Strings changed_files(const fs::path& root, const std::string& ref, const std::string& origin,
                      Strings& warnings) {
  if (ref.empty() || ref.starts_with('-')) throw Error("{} takes a git ref, not '{}'", origin, ref);
  const auto git = [&](Strings words) {
    words.insert(words.begin(), "git");
    return capture({.command = std::move(words), .cwd = root});
  };
  // A shallow clone may have no common ancestor.
  const Captured ancestor = git({"merge-base", ref, "HEAD"});
  const std::string since = ancestor.ok() ? std::string(trim(ancestor.out)) : ref;
  std::string names;
  for (const Captured& run : {git({"ls-files", "-z", "--others", "--exclude-standard"}),
                              git({"diff", "--name-only", "-z", "--relative", since, "--"})}) {
    if (!run.ok()) {
      const std::string fault = fmt::format("{}: git cannot compare with '{}'", origin, ref);
      if (origin.starts_with("--") || origin.starts_with("COORD_"))
        throw Error("{}: {}", fault, first_line(run.err));
      warnings.push_back(
          fmt::format("{}, so no file starts early for having changed: {}", fault, first_line(run.err)));
      return {};
    }
    names += run.out;
  }
  Strings files = split(names, '\0');
  std::ranges::sort(files);
  return files;
}

}  // namespace coord::suite
