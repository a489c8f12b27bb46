#pragma once

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "coordinator/suite/suite.hpp"

namespace coord::suite {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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
    std::vector<cli::OptionGroup> known = options();
    known.push_back({"Other", {{"out", "DIR", ""}, {"nodes", "N", ""}, {"fail-fast", "", ""}}});
    return {arguments, known};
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
