#pragma once

#include <future>
#include <map>
#include <optional>
#include <string>

#include "coordinator/suite/config/settings.hpp"

namespace coord::suite {

struct Config;
struct Request;

/// One test of a build folder.
struct CtestEntry {
  Settings settings;  ///< Its properties, to lie between the suite's settings and those of rules.
  Strings labels;
  Strings depends;  ///< Names in the same list. CTest has added those that come of fixtures.
  Strings fixtures_set_up;
  Strings fixtures_required;
  Strings fixtures_cleaned_up;
  double cost = 0;
  std::string program;  ///< From the root, if it lies in the suite's folder.

  /// Labels are its marks.
  bool matches(const std::string& name, const TestFilter& filter) const;
};

struct CtestList {
  std::map<std::string, CtestEntry> tests;  ///< A name that comes a second time ends in " #2".
  Strings warnings;
  std::shared_future<void> tidying;  ///< Removing the folders that CTest was asked in can take milliseconds.

  Strings programs() const;
};

/// Asks CTest about the root. Throws an `Error` if it cannot tell, or if the folder has no tests.
CtestList list_ctest(const Config& config, const Request& request);

}  // namespace coord::suite
