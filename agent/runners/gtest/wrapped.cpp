#include "agent/runners/gtest/wrapped.hpp"

#include "agent/runners/native/selection.hpp"

namespace coord::runners {

std::optional<WrappedTests> choose_wrapped_tests(const Launch& launch, GtestCommand& command) {
  if (!command.list().ok() || command.cases().empty()) return std::nullopt;
  const TestSelection selection(launch.selection);
  GtestBatch chosen;
  for (const GtestCase& test : command.cases()) {
    const Strings ids = test.ids_in(launch.file);
    if (selection.holds(ids) && selection.skips_of(ids).empty()) chosen.push_back(&test);
  }
  if (chosen.empty()) return WrappedTests{};
  const std::size_t count = chosen.size();
  Strings flags = command.choosing(chosen);
  if (chosen.size() < count) return std::nullopt;
  return WrappedTests{.any = true, .flags = std::move(flags)};
}

}  // namespace coord::runners
