#pragma once

#include "common/base/environment.hpp"
#include "common/cli/options.hpp"
#include "coordinator/terminal/style.hpp"

namespace coord::terminal {

enum class Verbosity { quiet, normal, verbose };
enum class ShowOutput { failed, all, live };
enum class Ci { none, github, gitlab };
enum class Target { terminal, file };

struct TerminalOptions {
  cli::Given<bool> verbose;
  bool quiet = false;
  ShowOutput show_output = ShowOutput::failed;

  cli::Table table();
};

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

Settings settings_from(const TerminalOptions& options, const Environment& environment, Target target);

}  // namespace coord::terminal
