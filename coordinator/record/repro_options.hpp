#pragma once

#include "common/cli/arguments.hpp"

namespace coord {

/// Of a run's options, the words that `coord repro` needs to find the same run or suite.
inline Strings repro_options(const cli::Arguments& arguments) {
  Strings words;
  for (const std::string name : {"state", "config", "profile"}) {
    for (const std::string& value : arguments.list(name)) words.insert(words.end(), {"--" + name, value});
  }
  return words;
}

}  // namespace coord
