#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/cli/arguments.hpp"

namespace coord::cli {

enum class Arity {
  once,
  repeated,        ///< One value each time.
  optional_value,  ///< `--name` gives an empty value, `--name=VALUE` that one. May be repeated.
};

struct Option {
  std::string name;   ///< Without dashes. A single letter makes it a short option only.
  std::string value;  ///< "FILE", "TIME", "a|b". Empty for a flag.
  std::string help;
  char letter = 0;
  Arity arity = Arity::once;
};

struct OptionGroup {
  std::string title;
  std::vector<Option> options;
};

/// A program or one of its commands. Parsing, `--help`, the man pages and shell completion all come from
/// this.
struct Command {
  std::string name;
  std::string summary;
  std::string operands;  ///< "PATH...", "FILE" or "[RUN]": dots allow several, brackets none.
  std::string operands_help;
  std::string after_dashes_help;  ///< Set if it takes arguments after `--`.
  std::vector<OptionGroup> groups;
  Strings examples;
  bool reads_environment = false;  ///< Whether `COORD_<OPTION>` stands for an option that is not given.
  std::function<ExitCode(Arguments)> run;  ///< May be empty if it has commands.
  std::vector<Command> commands;
};

/// "COORD_MIN_NODES" for "min-nodes".
std::string variable_for(const Option& option);

/// Parses the command line and runs the chosen command. An `Error` becomes one line and exit code 2.
int run_program(const Command& program, int argc, char** argv);

}  // namespace coord::cli
