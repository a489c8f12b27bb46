#pragma once

#include "common/base/environment.hpp"
#include "common/cli/arguments.hpp"
#include "coordinator/terminal/style.hpp"

namespace coord::terminal {

enum class Verbosity { quiet, normal, verbose };
enum class ShowOutput { failed, all, live };
enum class Ci { none, github, gitlab };
enum class Target { terminal, file };

/// What to show, and to what kind of reader.
struct Settings {
  Verbosity verbosity = Verbosity::normal;
  ShowOutput output = ShowOutput::failed;
  Style style;
  Ci ci = Ci::none;
  bool live_view = false;

  bool quiet() const { return verbosity == Verbosity::quiet; }
  bool verbose() const { return verbosity == Verbosity::verbose; }
};

/// Throws an `Error` for a bad option.
Settings settings_from(const cli::Arguments& arguments, const Environment& environment, Target target);

}  // namespace coord::terminal
