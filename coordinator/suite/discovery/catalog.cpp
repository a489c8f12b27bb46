#include "coordinator/suite/discovery/catalog.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "coordinator/suite/discovery/file_finder.hpp"

namespace coord::suite {
namespace {

void sort_unique(Strings& texts) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
}

Strings files_of(const FilePattern& pattern, const Config& config, FileFinder& finder) {
  const std::string& text = pattern.text();
  Strings files;
  for (const std::string& glob : text.starts_with('@') ? config.groups.at(text.substr(1)) : Strings{text}) {
    if (glob.starts_with('/')) {
      throw Error("{}: the pattern '{}' must count from the root. Set `root` to its folder", pattern.origin(),
                  glob);
    }
    Strings found = finder.find(glob);
    if (found.empty()) found = finder.find(glob + ".py");
    files.insert(files.end(), found.begin(), found.end());
  }
  if (files.empty()) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(config.root / text, ignored);
    throw Error("{}: '{}' matches no file under {}{}", pattern.origin(), text, config.root.string(),
                is_folder ? fmt::format(". Try '{}/**/test_*.py'", plain_path(text)) : "");
  }
  return files;
}

void find_configured_files(const Config& config, Catalog& catalog) {
  FileFinder finder(config.root);
  for (const FilePattern& pattern : *config.files) {
    for (std::string& file : files_of(pattern, config, finder)) catalog.files.push_back(std::move(file));
  }
  catalog.warnings = finder.warnings();
}

void require_match(const FilePattern& pattern, const Catalog& catalog) {
  if (catalog.has(pattern)) return;
  const bool is_name = pattern.text().find_first_of("*?[@") == std::string::npos && !catalog.names.empty();
  if (contains(pattern.text(), "::")) {
    throw Error("{}: '{}' matches no file. Give a test's id as a PATH, without an option", pattern.origin(),
                pattern.text());
  }
  throw Error("{}: '{}' matches no file. {}", pattern.origin(), pattern.text(),
              is_name ? fmt::format("Did you mean '{}'?", nearest_word(pattern.text(), catalog.names))
                      : "`coord list` shows those there are");
}

void check_target(const Target& target, const Config& config, const Catalog& catalog) {
  const auto covered = [&](const std::string& file) { return target.covers(file); };
  if (catalog.ctest && !std::ranges::binary_search(catalog.names, target.path)) {
    throw Error("CTest has no test '{}' in {}. {}", target.given, config.root.string(),
                catalog.names.empty()
                    ? "Its arguments choose none"
                    : fmt::format("Did you mean '{}'?", nearest_word(target.path, catalog.names)));
  }
  if (target.kind == Target::Kind::job || std::ranges::any_of(catalog.files, covered)) return;
  if (config.files) {
    throw Error("{} matches none of the suite's files. Add it to `files` in the configuration", target.given);
  }
  throw Error("pytest finds no test file in {}. Name a file, or see pytest's `python_files`", target.given);
}

}  // namespace

bool Catalog::has(const FilePattern& pattern) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return pattern.names(name); });
}

void Catalog::warn_of_unmatched(const FilePatterns& patterns, std::string_view what) {
  for (const FilePattern& pattern : patterns) {
    if (complete && !has(pattern)) {
      warnings.push_back(
          fmt::format("{}: the {} '{}' matches no file", pattern.origin(), what, pattern.text()));
    }
  }
}

std::optional<Strings> folders_to_list(const Config& config, const Request& request) {
  if (config.files || config.is_ctest) return std::nullopt;
  Strings folders;
  for (const Target& target : request.targets) {
    if (target.kind == Target::Kind::folder) folders.push_back(target.path);
  }
  if (folders.empty() && !request.targets.empty()) return std::nullopt;
  return folders;
}

Catalog make_catalog(const Config& config, const Request& request, const Strings& listed) {
  Catalog catalog{.complete = config.files || config.is_ctest || request.targets.empty()};
  if (config.is_ctest) {
    catalog.ctest = request.ctest ? request.ctest : std::make_shared<CtestList>(list_ctest(config, request));
    catalog.warnings = catalog.ctest->warnings;
    for (const auto& [name, entry] : catalog.ctest->tests) catalog.files.push_back(name);
  } else if (config.files) {
    find_configured_files(config, catalog);
  } else {
    catalog.files = listed;
    for (const Target& target : request.targets) {
      if (target.kind == Target::Kind::file) catalog.files.push_back(target.path);
    }
  }
  sort_unique(catalog.files);

  catalog.names = catalog.files;
  for (const NamedJob& job : config.jobs) {
    if (std::ranges::binary_search(catalog.files, job.name)) {
      throw Error("{}: the job '{}' has the name of a test file. Rename it, or use a [[rule]]", job.origin,
                  job.name);
    }
    catalog.names.push_back(job.name);
  }
  std::ranges::sort(catalog.names);

  for (const Target& target : request.targets) check_target(target, config, catalog);
  for (const FilePattern& pattern : request.include) require_match(pattern, catalog);
  if (request.first) require_match(*request.first, catalog);
  if (request.last) require_match(*request.last, catalog);
  catalog.warnings.insert(catalog.warnings.end(), request.warnings.begin(), request.warnings.end());
  catalog.warn_of_unmatched(config.exclude, "exclude");
  catalog.warn_of_unmatched(request.exclude, "exclude");
  catalog.warn_of_unmatched(request.front, "pattern");
  return catalog;
}

}  // namespace coord::suite
