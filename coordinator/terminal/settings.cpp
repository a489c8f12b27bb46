#include "coordinator/terminal/settings.hpp"

namespace coord::terminal {
namespace {

Verbosity verbosity_from(const TerminalOptions& options) {
  const bool verbose = options.verbose.value;
  const bool quiet = options.quiet;
  if (verbose && quiet) {
    // One of them is usually a default from the environment or coord.toml, which the command line overrides.
    return options.verbose.is_from_command_line() ? Verbosity::verbose : Verbosity::quiet;
  }
  return verbose ? Verbosity::verbose : quiet ? Verbosity::quiet : Verbosity::normal;
}

}  // namespace

cli::Table TerminalOptions::table() {
  const cli::Choices<ShowOutput> whose{
      {"failed", ShowOutput::failed}, {"all", ShowOutput::all}, {"live", ShowOutput::live}};
  return {{"Output",
           {
               {"verbose", "", "Print every result, and shorten nothing", &verbose, 'v'},
               {"quiet", "", "Print only failures, warnings and the summary", &quiet, 'q'},
               {"show-output", "failed|all|live",
                "Whose output is shown: failed tests' (default), all tests', or all as it is written",
                cli::Member(&show_output, whose)},
           }}};
}

Settings settings_from(const TerminalOptions& options, const Environment& environment, Target target) {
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
      .verbosity = verbosity_from(options),
      .output = options.show_output,
      .style = {.color = (capable || forced) && variable("NO_COLOR").empty()},
      .ci = ci,
      // Some CI services give a job a terminal and keep every frame in its log.
      .live_view = capable && ci == Ci::none && variable("CI").empty(),
  };
}

}  // namespace coord::terminal
