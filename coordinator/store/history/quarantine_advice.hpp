#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/json.hpp"
#include "coordinator/store/history/history.hpp"

namespace coord::store {

/// What to change in the quarantine, as it was when each test last ran.
struct QuarantineAdvice {
  struct Addition {
    std::string id;
    std::string variant;
    Flakiness flakiness;
    PastRun since;
  };

  struct Removal {
    std::string entry;
    int passes = 0;  ///< In a row, of the test that has the fewest.
  };

  std::vector<Addition> add;  ///< The flakiest first.
  std::size_t more_to_add = 0;
  std::vector<Removal> remove;
};

/// Is shown every test of a history.
class QuarantineAdviser {
 public:
  void consider(const JobKey& key, const TestHistory& test);
  QuarantineAdvice advice(const History& history, std::size_t most_to_add) const;

 private:
  struct Entry {
    int passes = 0;
    bool is_clean = true;
  };

  std::map<std::pair<std::string, std::string>, Flakiness> flaky_;  ///< By id and variant.
  std::map<std::string, Entry> entries_;
};

/// The entries to add are TOML, ready to be pasted. Empty without advice.
std::string advice_as_text(const QuarantineAdvice& advice);
Json advice_as_json(const QuarantineAdvice& advice);

/// Null for no run. Its time is in UTC.
Json past_run_json(const std::optional<PastRun>& run);

}  // namespace coord::store
