#include "coordinator/terminal/settings.hpp"

namespace coord::terminal {
namespace {

Verbosity verbosity_from(const cli::Arguments& arguments) {
  const bool verbose = arguments.flag("verbose");
  const bool quiet = arguments.flag("quiet");
  if (verbose && quiet) {
    // One of them is usually a default from the environment or coord.toml, which the command line overrides.
    return arguments.options.at("verbose").origin.starts_with('-') ? Verbosity::verbose : Verbosity::quiet;
  }
  return verbose ? Verbosity::verbose : quiet ? Verbosity::quiet : Verbosity::normal;
}

}  // namespace

Settings settings_from(const cli::Arguments& arguments, const Environment& environment, Target target) {
  const auto variable = [&](const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
  };
  const bool capable = target == Target::terminal && variable("TERM") != "dumb";
  const bool forced = !variable("FORCE_COLOR").empty() && variable("FORCE_COLOR") != "0";
  const Ci ci = variable("GITHUB_ACTIONS") == "true" ? Ci::github
                : variable("GITLAB_CI") == "true"    ? Ci::gitlab
                                                     : Ci::none;
  return {
      .verbosity = verbosity_from(arguments),
      .output =
          static_cast<ShowOutput>(arguments.choice("show-output", {"failed", "all", "live"}).value_or(0)),
      .style = {.color = (capable || forced) && variable("NO_COLOR").empty()},
      .ci = ci,
      // Some CI services give a job a terminal and keep every frame in its log.
      .live_view = capable && ci == Ci::none && variable("CI").empty(),
  };
}

}  // namespace coord::terminal
