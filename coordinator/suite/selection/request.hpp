#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/suite/config/config.hpp"
#include "coordinator/suite/ctest/ctest_list.hpp"

namespace coord::suite {

/// A PATH of the command line.
struct Target {
  enum class Kind { folder, file, job };

  std::string given;
  Kind kind = Kind::file;
  std::string path;     ///< From the root, which is itself "."; or the name of a job or a CTest test.
  std::string id;       ///< Set if it names tests.
  std::string variant;  ///< Set if it names one.

  bool covers(std::string_view file) const;
};

enum class SkipUse { apply, ignore, invert };

/// What the command line asks of a suite.
struct Request {
  std::vector<Target> targets;
  Strings extra_args;
  std::vector<Setting> overrides;  ///< Of `[suite]`.
  std::vector<Setting> env;        ///< These win over rules too.
  FilePatterns include;
  FilePatterns exclude;
  std::vector<TestFilter> expressions;
  std::optional<FilePattern> first;
  std::optional<FilePattern> last;
  FilePatterns front;
  std::optional<Strings> changed;  ///< From the root and in order, with `--changed-first`.
  bool last_failed = false;
  std::map<std::string, SkipUse> skip_uses;  ///< By name. The empty name stands for all others.
  std::map<std::string, SkipUse> quarantine_uses;
  std::optional<Shard> shard;
  bool coverage = false;
  std::shared_ptr<const CtestList> ctest;  ///< Unless the agents have yet to build the tests.
  Strings warnings;

  SkipUse use_of(const SkipRule& skip) const;
};

Request read_request(const SuiteOptions& options, const Strings& paths, const Strings& extra_args,
                     const Config& config);

/// The way from `root` to a path that is given from the current folder.
std::string path_from_root(const fs::path& given, const fs::path& root);

}  // namespace coord::suite
