#pragma once

#include <optional>
#include <string>

#include "coordinator/suite/selection/request.hpp"

namespace coord::suite {

/// The files that a suite has, before any is left out.
struct Catalog {
  Strings files;  ///< In order.
  Strings names;  ///< The files and the `[[job]]`s, in order.
  /// False if pytest was asked about some paths only. A pattern that matches nothing is then no mistake.
  bool complete = true;
  std::shared_ptr<const CtestList> ctest;  ///< If there is one, `files` are the names of its tests.
  Strings warnings;

  bool has(const FilePattern& pattern) const;
  /// Adds a warning for each of the patterns that matches nothing.
  void warn_of_unmatched(const FilePatterns& patterns, std::string_view what);
};

/// The folders that pytest must search, where the configuration has no `files`. None means its default.
std::optional<Strings> folders_to_list(const Config& config, const Request& request);

/// `listed` is pytest's answer. Throws an `Error` for a PATH, include, bound or `files` pattern that matches
/// no file.
Catalog make_catalog(const Config& config, const Request& request, const Strings& listed);

}  // namespace coord::suite
