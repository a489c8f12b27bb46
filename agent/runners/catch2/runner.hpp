#pragma once

#include <memory>

#include "agent/runners/native/test_program.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::runners {

/// The request's Catch2 program. `request` must outlive it.
std::unique_ptr<TestProgram> catch2_runner(const WorkerRequest& request);

}  // namespace coord::runners
