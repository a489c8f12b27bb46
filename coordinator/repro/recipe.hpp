#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "coordinator/repro/gpus.hpp"
#include "coordinator/repro/target.hpp"

namespace coord::repro {

/// What differs between the machine where a test ran and this one.
struct Here {
  fs::path base;  ///< Stands for the folder of coord.toml.
  fs::path tmp;
  Environment env;
  Gpus gpus;
  Strings extra_args;

  fs::path junit() const { return tmp / "junit.xml"; }
};

/// The commands that run some tests of a job, with all placeholders filled.
struct Recipe {
  fs::path cwd;
  EnvChanges env;
  std::vector<Strings> setup;
  Strings plain;  ///< Needs nothing of coord's.

  /// For Python tests, which python/select_tests.py picks more surely than a command line can.
  struct Selected {
    Strings python;
    Strings arguments;
    Strings ids;
  };
  std::optional<Selected> selected;
};

/// With no `ids`, or for a job that cannot select tests, it runs the whole job.
Recipe recipe_for(const Target& target, const Strings& ids, const Here& here);

/// The recipe's plain form as one line for a shell, which also creates `tmp` if the recipe uses that.
std::string shell_line(const Recipe& recipe, const Here& here);

/// Runs it on this terminal, and returns when it has ended. Throws an `Error` if it cannot be started.
ExitCode run_in_foreground(const Recipe& recipe, const Here& here);

}  // namespace coord::repro
