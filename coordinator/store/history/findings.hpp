#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "coordinator/store/history/history.hpp"

namespace coord::store {

struct FileFinding {
  JobKey key;
  JobHistory history;  ///< Without its tests.
  std::size_t tests = 0;
};

struct TestFinding {
  JobKey key;
  TestHistory test;
};

/// What stands out in a history, the most striking first.
struct Findings {
  std::vector<FileFinding> slowest_files;
  std::vector<TestFinding> slowest;
  std::vector<TestFinding> flakiest;
  std::vector<TestFinding> newly_slow;
};

/// At most `count` of each kind.
Findings findings_in(const History& history, std::size_t count);

std::string findings_as_tables(const Findings& findings);
std::string findings_as_json(const Findings& findings);

}  // namespace coord::store
