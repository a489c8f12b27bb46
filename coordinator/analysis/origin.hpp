#pragma once

#include <string>
#include <string_view>

#include "common/model/test.hpp"

namespace coord::analysis {

/// Where a failure was raised, as "torch/linalg.py:12", spelled the same on every node. It is read from a
/// traceback of pytest or Python, a stack dump, or a C++ test's failure. Empty if the text has none of these.
/// `file` is the test's.
std::string origin_of(const Result& result, std::string_view file);

}  // namespace coord::analysis
