#include "common/model/launch.hpp"

namespace coord {

bool Launch::collects() const { return runner != Runner::command && runner != Runner::ctest; }

}  // namespace coord
