#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/json.hpp"
#include "common/junit/reader.hpp"
#include "coordinator/store/timings/timings.hpp"

/// The readers behind `read_timings`. Their errors leave it to the caller to name the file.
namespace coord::store {

inline constexpr int export_format = 1;

Timings timings_from_json(const std::string& text, const std::optional<std::string>& table);
Timings timings_from_junit(const junit::Report& report);

/// Gathers times that come in any order.
class TimingsBuilder {
 public:
  FileTiming& file(const JobKey& key);
  /// Adds to its file's time too.
  void add_test(const JobKey& key, std::string id, Seconds seconds);
  std::vector<FileTiming> finish() &&;

 private:
  std::map<JobKey, FileTiming> files_;
};

/// The fields by which the export and `coord history --json` name a job.
Json key_json(const JobKey& key);

}  // namespace coord::store
