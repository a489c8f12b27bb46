#pragma once

#include <optional>
#include <string>

#include "common/model/job_start.hpp"

namespace coord::repro {

/// How to run some tests of a job.
struct Invocation {
  fs::path tmp;
  fs::path junit;
  JobStart start;

  /// For Python tests, which python/select_tests.py picks more surely than a command line can.
  struct Selected {
    bool is_script = false;  ///< Its arguments are its own, so `start.command` picks nothing.
    Strings ids;
  };
  std::optional<Selected> selected;
};

/// With no `ids`, or for a job that cannot select tests, it runs the whole job.
Invocation invocation_for(Launch launch, const Strings& ids, JobPlace place, const Strings& extra_args);

/// For an invocation that is only printed: `shell_line` then writes `"$NAME"` for a value that may be a
/// secret.
void leave_secrets_to_shell(Environment& env);

/// One line for a shell, which runs the invocation's setup and then `command`.
std::string shell_line(const Invocation& invocation, const Strings& command);

}  // namespace coord::repro
