#include "coordinator/suite/changed_files.hpp"

#include <algorithm>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::suite {

Strings changed_files(const fs::path& root, const std::string& ref, const std::string& origin) {
  if (ref.empty() || ref.starts_with('-')) throw Error("{} takes a git ref, not '{}'", origin, ref);
  const auto git = [&](Strings words) {
    words.insert(words.begin(), "git");
    return capture({.command = std::move(words), .cwd = root});
  };
  const auto output_of = [&](const Captured& run) {
    if (!run.ok()) throw Error("{}: git cannot compare with '{}': {}", origin, ref, first_line(run.err));
    return run.out;
  };
  // A shallow clone may have no common ancestor.
  const Captured ancestor = git({"merge-base", ref, "HEAD"});
  const std::string since = ancestor.ok() ? std::string(trim(ancestor.out)) : ref;
  std::string names = output_of(git({"ls-files", "-z", "--others", "--exclude-standard"}));
  names += output_of(git({"diff", "--name-only", "-z", "--relative", since, "--"}));
  Strings files = split(names, '\0');
  std::ranges::sort(files);
  return files;
}

}  // namespace coord::suite
