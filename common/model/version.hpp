#pragma once

#include <string_view>

namespace coord {

/// How a version with more numbers than the constraint compares.
enum class Precision {
  full,       ///< As pip has it: 2.9.1 is ">2.9" and not "==2.9".
  as_stated,  ///< The further numbers do not count: 3.11.2 is "<=3.11".
};

/// Whether `constraint` is clauses such as ">=2.9", "!=2.10.*", "~=1.4", "3.12" or "*", joined by commas.
bool is_version_constraint(std::string_view constraint);

/// Only the leading numbers of `version` count, so a pre-release or a local build is its release.
bool satisfies(std::string_view version, std::string_view constraint, Precision precision = Precision::full);

}  // namespace coord
