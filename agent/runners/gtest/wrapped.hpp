#pragma once

#include <optional>

#include "agent/runners/gtest/command.hpp"
#include "common/model/launch.hpp"

namespace coord::runners {

/// What of a GoogleTest program belongs to a job that runs it under a wrapper.
struct WrappedTests {
  bool any = false;
  Strings flags;  ///< They choose just these tests.
};

/// Nothing if the program does not list its tests, or has no way to be told of so many.
std::optional<WrappedTests> choose_wrapped_tests(const Launch& launch, GtestCommand& command);

}  // namespace coord::runners
