#pragma once

#include <string>

#include "coordinator/bisect/search.hpp"

namespace coord::bisect {

/// The test that is bisected.
struct Subject {
  std::string id;
  std::string variant;
  Strings earlier;            ///< The ids that `Tests` count in.
  Strings repro_options;      ///< Those by which `coord repro` finds the same run and suite.
  std::string missing_place;  ///< Where it failed in its run, if no agent has offered that place.
  std::string failure;        ///< What its latest failure said.
  std::string obstacle;       ///< Why a trial last had no result.
  std::map<std::string, std::string> left_out;  ///< Earlier tests that ended a trial's process, and how.
};

/// What was found, the evidence, and the command that shows it.
std::string finding_text(const Subject& subject, const Finding& finding);

}  // namespace coord::bisect
