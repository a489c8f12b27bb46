#pragma once

#include <string>
#include <vector>

#include "common/base/fields.hpp"

namespace coord {

/// From the best to the worst. Only a problem makes `coord doctor` fail.
enum class Grade { ok, unchecked, warning, problem };
constexpr Grade last_of(Grade) { return Grade::problem; }

/// One row of `coord doctor`'s table.
struct Diagnosis {
  std::string subject;
  Grade grade = Grade::ok;
  std::string text;
  std::string advice;  ///< The way forward, as a sentence. Empty if there is nothing to do.
  COORD_FIELDS(subject, grade, text, advice)
};

using Diagnoses = std::vector<Diagnosis>;

}  // namespace coord
