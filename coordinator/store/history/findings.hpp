#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "coordinator/store/history/history.hpp"
#include "coordinator/store/history/quarantine_advice.hpp"

namespace coord::store {

struct FileFinding {
  JobKey key;
  JobHistory history;  ///< Without its tests.
  std::size_t tests = 0;
};

struct TestFinding {
  JobKey key;
  TestHistory test;
  TestPast past;  ///< On the architecture of `key`.
};

/// What stands out in a history, the most striking first.
struct Findings {
  std::vector<FileFinding> slowest_files;
  std::vector<TestFinding> slowest;
  std::vector<TestFinding> flakiest;
  std::vector<TestFinding> newly_slow;
  std::vector<TestFinding> failing;  ///< The latest to begin failing first.
  QuarantineAdvice quarantine;
};

/// At most `count` of each kind.
Findings findings_in(const History& history, std::size_t count);

std::string findings_as_tables(const Findings& findings);
std::string findings_as_json(const Findings& findings);
Json past_as_json(const TestPast& past);

}  // namespace coord::store
