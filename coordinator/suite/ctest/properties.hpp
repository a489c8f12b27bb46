#pragma once

#include <map>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "coordinator/suite/ctest/ctest_list.hpp"

namespace coord::suite {

/// What holds for all tests of a build folder.
struct CtestDefaults {
  fs::path base;
  fs::path root;
  std::map<std::string, Seconds> costs;
  std::optional<Seconds> timeout;  ///< Nothing if the suite states its own.
};

/// Reads one test of `ctest --show-only=json-v1`. Throws a JSON exception if it has another form.
CtestEntry read_ctest_entry(const nlohmann::json& test, std::string cannot_start,
                            const CtestDefaults& defaults);

}  // namespace coord::suite
