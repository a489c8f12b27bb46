#pragma once

#include "common/cli/options.hpp"

namespace coord {

/// The options by which `coord repro` finds a run or its suite. `coord run` has them too.
struct RunLocation {
  std::optional<std::string> state;
  std::optional<std::string> config;
  Strings profiles;

  cli::Table table() {
    return {{"Options",
             {{"state", "DIR", "Where the runs are (default: .coord)", &state},
              {"config", "FILE", "The suite, for a test that no run here has (default: coord.toml)", &config},
              {"profile", "NAME", "Look only at runs with these profiles", &profiles}}}};
  }
};

/// Those of a run, as words.
inline Strings repro_options(const cli::Arguments& arguments) {
  Strings words;
  for (const cli::Option& option : cli::rows_in(cli::table_of<RunLocation>())) {
    for (const std::string& text : cli::raw_value(option, arguments).texts)
      words.insert(words.end(), {option.dashed(), text});
  }
  return words;
}

}  // namespace coord
