#pragma once

#include <optional>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

namespace coord {

/// What CTest says about how one of its tests starts and is judged. No text holds placeholders.
struct CtestTest {
  std::string base;  ///< The suite's folder and its root, on the machine whose paths the other texts hold.
  std::string root;

  Strings command;
  std::string cannot_start;  ///< The reason, if CTest gave no command.
  std::string cwd;
  Strings environment;    ///< "NAME=value"
  Strings modifications;  ///< "NAME=operation:value"
  Strings required_files;
  bool disabled = false;

  Strings pass_expressions;
  Strings fail_expressions;
  Strings skip_expressions;
  std::optional<int> skip_code;
  bool will_fail = false;
  Strings timeout_expressions;  ///< Once one matches, the test has `timeout_after_match` left.
  Seconds timeout_after_match{};

  bool shares_tmp = false;       ///< With the other tests that run before or after it on its node.
  bool keeps_processes = false;  ///< What it leaves running may serve later tests.
  COORD_FIELDS(base, root, command, cannot_start, cwd, environment, modifications, required_files, disabled,
               pass_expressions, fail_expressions, skip_expressions, skip_code, will_fail,
               timeout_expressions, timeout_after_match, shares_tmp, keeps_processes)
};

}  // namespace coord
