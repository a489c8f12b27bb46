#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/model/job.hpp"
#include "coordinator/record/run_record.hpp"
#include "coordinator/store/history/outcomes.hpp"

namespace coord::store {

/// What is known of one test. Times are those of a node of ordinary speed.
struct TestHistory {
  static constexpr int remembered_runs = 32;

  std::string id;
  std::optional<Seconds> expected;  ///< Nothing if it never ran to its end.
  Seconds latest{};
  Seconds usual{};               ///< A slow average of the times before the latest.
  int runs = 0;                  ///< Up to `remembered_runs`.
  std::uint32_t red_runs = 0;    ///< A bit per run, the latest lowest.
  std::uint32_t mixed_runs = 0;  ///< Those in which it both passed and failed.
  int absences = 0;              ///< How many whole collections in a row have lacked it.
  Outcomes outcomes;
  std::string quarantine;  ///< The entry that covered it when it last ran.

  void add_time(Seconds time);
  bool present() const { return absences == 0; }
  /// In how many of its runs it failed by chance, as far as outcomes can tell.
  int flakes() const;
  bool newly_slow() const;
};

/// What is known of one job on one architecture.
struct JobHistory {
  Seconds work{};
  bool measured = false;  ///< Otherwise `work` rests on too few of its tests.
  Seconds startup{};
  std::optional<std::uint64_t> peak_device_bytes;
  std::string selection;  ///< The `selection_of` the run that `work` stands for.
  Seconds whole_at{};     ///< That run's Unix time.
  std::string run;        ///< The last run that was learned from, and up to which of its moments.
  Seconds run_until{};
  bool order_matters = false;
  Outcomes file_outcomes;  ///< Whether it could be imported, and its processes ended well.
  std::vector<TestHistory> tests;
  std::optional<GpuUse> gpu_use;
  ImportFacts imports;
  // The tests are stored apart, in columns.
  COORD_FIELDS(work, measured, startup, peak_device_bytes, selection, whole_at, run, run_until, file_outcomes,
               order_matters, gpu_use, imports)
};

/// Tells apart the ways in which a run can narrow a job to some of its tests. Empty if it does not.
std::string selection_of(const Job& job);

/// That of the attempt's GPUs. Empty without one.
std::string architecture_of(const RunRecord& run, AttemptId attempt);

}  // namespace coord::store
