#pragma once

#include <map>
#include <string>

#include "common/cli/command.hpp"

/// Man pages and shell completion, from the same description that parses the command line.
namespace coord::manual {

/// One page for the program and one for each of its commands, by file name: "coord.1", "coord-run.1".
std::map<std::string, std::string> man_pages(const cli::Command& program);

std::string bash_completion(const cli::Command& program);
std::string zsh_completion(const cli::Command& program);

/// "-j" and "--slots".
Strings spellings(const cli::Option& option);

}  // namespace coord::manual
