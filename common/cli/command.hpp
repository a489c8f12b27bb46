#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/cli/options.hpp"

namespace coord::cli {

/// A program or one of its commands. Parsing, `--help`, the man pages and shell completion all come from
/// this.
struct Command {
  std::string name;
  std::string summary;
  std::string operands;  ///< "PATH...", "FILE" or "[RUN]": dots allow several, brackets none.
  std::string operands_help;
  std::string after_dashes_help;  ///< Set if it takes arguments after `--`.
  Table groups;
  Strings examples;
  bool reads_environment = false;  ///< Whether `COORD_<OPTION>` stands for an option that is not given.
  std::function<ExitCode(Arguments)> run;  ///< May be empty if it has commands.
  std::vector<Command> commands;
};

/// Parses the command line and runs the chosen command. An `Error` becomes one line and exit code 2.
int run_program(const Command& program, int argc, char** argv);

}  // namespace coord::cli
