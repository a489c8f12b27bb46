#pragma once

#include <string>

#include "coordinator/record/run_record.hpp"

namespace coord::terminal {

/// The summary's lines on sharing GPUs: what it would have saved, or how often it made tests run again.
std::string sharing_text(const RunRecord& run);

}  // namespace coord::terminal
