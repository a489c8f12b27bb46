#include "common/model/launch.hpp"

#include "common/model/job_start.hpp"
#include "common/model/placeholders.hpp"

namespace coord {

bool Launch::collects() const {
  if (runner == Runner::command || runner == Runner::ctest) return false;
  if (wrapper.empty()) return true;
  // A report that the wrapper or a script writes may have failures that no worker sees.
  return !(runner == Runner::script ? promises_junit(*this) : uses_placeholder(wrapper, "junit"));
}

}  // namespace coord
