#pragma once

#include <string>
#include <unordered_map>

#include "common/base/time.hpp"
#include "common/model/import_facts.hpp"
#include "common/model/load.hpp"

namespace coord {

/// What history expects of one job, on a node of ordinary speed.
struct Estimate {
  Seconds work{};              ///< Its tests together.
  Seconds startup{};           ///< From a process's start to its first test; zero if unknown.
  bool known = false;          ///< Otherwise `work` is a guess, good only for ordering.
  bool order_matters = false;  ///< A test of it has failed without the earlier ones, and passed behind them.
  std::unordered_map<std::string, Seconds> tests;  ///< By id, for those that have a history of their own.
  std::map<std::string, GpuUse> gpu_use;           ///< By architecture, where it has not changed since.
  ImportFacts imports;
};

}  // namespace coord
