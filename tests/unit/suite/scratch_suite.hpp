#pragma once

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "coordinator/suite/config/config.hpp"
#include "coordinator/suite/suite.hpp"

namespace coord::suite {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Stand for the options of a run that are not the suite's.
struct OtherOptions {
  std::string out;
  int nodes = 0;
  bool fail_fast = false;

  cli::Table table() {
    return {
        {"Other", {{"out", "DIR", "", &out}, {"nodes", "N", "", &nodes}, {"fail-fast", "", "", &fail_fast}}}};
  }
};

/// Stands in an empty folder, where a test writes a suite and plans it.
class ScratchSuite : public testing::Test {
 protected:
  using Options = std::map<std::string, Strings>;

  void SetUp() override { fs::current_path(folder_.path()); }
  void TearDown() override { fs::current_path(previous_); }

  static void write(const fs::path& path, std::string_view text = "") {
    make_folders(path.parent_path());
    write_file(path, text);
  }

  /// A suite of these files. The configuration's first two lines are its own, and `rest` goes on in
  /// `[suite]`.
  static void configure(const Strings& files, const std::string& rest = "") {
    for (const std::string& file : files) write(file);
    write("coord.toml", "[suite]\nfiles = ['**/*.py']\n" + rest);
  }

  Suite load(const Options& given = {}, const Strings& paths = {}) {
    arguments = {.operands = paths};
    for (const auto& [name, texts] : given) arguments.options[name] = {texts, "--" + name};
    const cli::Table known = cli::joined({cli::table_of<SuiteOptions>(), cli::table_of<OtherOptions>()});
    Config config = load_config(arguments, cli::rows_in(known));
    return {std::move(config), cli::parse<SuiteOptions>(arguments), paths, {}};
  }

  Plan plan(const Options& given = {}, const Strings& paths = {}) {
    Planning planning = load(given, paths).plan(inputs);
    warnings = planning.warnings;
    return planning.plan;
  }

  Strings labels(const Options& given = {}, const Strings& paths = {}) {
    Strings labels;
    for (const Job& job : plan(given, paths).jobs) labels.push_back(job.label());
    return labels;
  }

  std::string refusal(const Options& given = {}, const Strings& paths = {}) {
    try {
      plan(given, paths);
      return "no error";
    } catch (const Error& error) {
      return error.what();
    }
  }

  cli::Arguments arguments;
  PlanInputs inputs;
  Strings warnings;

 private:
  fs::path previous_ = fs::current_path();
  TempFolder folder_;
};

}  // namespace coord::suite
