#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"
#include "common/model/load.hpp"

namespace coord::store {

/// More than any test or file takes, and little enough that sums stay finite.
inline constexpr Seconds longest_time{1e9};

/// What times are kept apart by.
struct JobKey {
  std::string file;  ///< As its source has it: PyTorch's lack ".py".
  std::string variant;
  int part = 0;
  std::string arch;  ///< Empty without a GPU, or if unknown.

  auto operator<=>(const JobKey&) const = default;
};

struct TestTiming {
  std::string id;
  Seconds seconds{};
};

struct FileTiming {
  JobKey key;
  Seconds seconds{};              ///< Its tests together.
  Seconds startup{};              ///< Zero if unknown.
  std::vector<TestTiming> tests;  ///< Empty if the source has no times per test.
  std::optional<std::uint64_t> peak_device_bytes;
  std::optional<GpuUse> gpu_use;
  bool order_matters = false;  ///< As in `Estimate`.
};

/// Times from a file. `estimates` in history.hpp looks them up for a plan's jobs.
struct Timings {
  std::vector<FileTiming> files;  ///< Sorted by key, each once.
  std::map<std::string, double> node_speeds;
  Strings warnings;  ///< For the user: another table than the one asked for was taken, and the like.
};

/// Reads coord's export, PyTorch's test or class times in any of their shapes, `.test_durations` or JUnit.
/// `table` is "ENV/CONFIG", and is ignored for a file without tables. Throws an `Error` that names the cause.
Timings read_timings(const fs::path& path, const std::optional<std::string>& table = std::nullopt);

/// Joins the times of several files, such as those of a run's shards. Where two disagree, the later wins.
Timings combined(const std::vector<Timings>& sources);

/// coord's export, as JSON.
std::string export_timings(const Timings& timings);

}  // namespace coord::store
