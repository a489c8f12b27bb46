#pragma once

#include <string>
#include <vector>

#include "coordinator/store/history/history.hpp"

namespace coord::store {

/// All that the history has of one test's outcomes.
struct Timeline {
  std::string id;
  std::string variant;
  std::map<std::string, Streaks> by_architecture;
};

/// `name` is an id or a file, with or without "@variant". It also stands for a function's parameters, a
/// class's tests and a file's. Throws an `Error` if the history has no such test.
std::vector<Timeline> timelines_of(const History& history, const std::string& name);

std::string timelines_as_text(const History& history, const std::vector<Timeline>& timelines);
std::string timelines_as_json(const History& history, const std::vector<Timeline>& timelines);

}  // namespace coord::store
