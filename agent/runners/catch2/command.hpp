#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/runners/catch2/listing.hpp"
#include "common/base/child.hpp"

namespace coord::runners {

/// How a Catch2 program is started, such that it runs the chosen tests once each and in its listed order.
class Catch2Command {
 public:
  /// `args` are the words of `command` that are meant for the program. `folder` is for its lists and reports.
  Catch2Command(Strings command, const Strings& args, fs::path folder);

  /// The tests that its arguments choose. Throws as `TestProgram::list` does.
  std::vector<Catch2Case> list() { return list(specs_); }
  /// The tests with this tag, whatever its arguments choose.
  std::vector<Catch2Case> list_tagged(const std::string& tag) { return list({"[" + tag + "]"}); }
  /// Known once it has listed.
  bool is_version_2() const { return is_version_2_; }

  /// Runs the tests with these names, or else all that `list` gives, and writes `report_file`.
  ChildOptions running(const std::optional<Strings>& names) const;
  fs::path report_file() const { return folder_ / "catch2-report"; }

 private:
  void sort_arguments(const Strings& args);
  std::vector<Catch2Case> list(const Strings& specs);
  /// Nothing if the program is of version 2.
  std::optional<std::vector<Catch2Case>> list_version_3(const Strings& specs) const;
  std::vector<Catch2ListedName> list_version_2(const Strings& specs) const;
  Catch2Case with_whole_name(Catch2ListedName listed) const;
  ChildOptions with(const Strings& specs, const Strings& flags) const;

  Strings words_;  ///< Without the next, and without the options that coord gives itself.
  Strings specs_;  ///< The arguments that choose tests.
  fs::path folder_;
  bool is_version_2_ = false;
};

}  // namespace coord::runners
