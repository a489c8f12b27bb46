#include "coordinator/cli/merge_command.hpp"

#include "coordinator/report/junit/merge.hpp"

namespace coord::commands {
namespace {

struct MergeOptions {
  std::string out;
  bool check = false;
  bool any_shards = false;
  bool junit_locations = false;

  cli::Table table() {
    return {
        {"Options",
         {{"out", "FILE", "The report to write", &out, 'o'},
          {"check", "", "Exit 1 if the merged report holds a failure or an error", &check},
          {"any-shards", "", "Accept shards that are missing, doubled or of different plans", &any_shards},
          {"junit-locations", "", "Keep each case's file and line", &junit_locations}}}};
  }
};

ExitCode run_merge(const cli::Arguments& arguments) {
  const auto options = cli::parse<MergeOptions>(arguments);
  if (options.out.empty()) throw Error("merge needs -o FILE, the report to write");
  if (arguments.operands.empty()) throw Error("merge needs at least one JUnit file or folder");

  const report::Merged merged = report::merge_reports(
      {.inputs = {arguments.operands.begin(), arguments.operands.end()},
       .out = options.out,
       .locations = options.junit_locations ? report::Locations::include : report::Locations::omit,
       .shards = options.any_shards ? report::Shards::any : report::Shards::complete});
  for (const std::string& refusal : merged.refusals) fmt::print(stderr, "coord: {}\n", printable(refusal));
  if (!merged.refusals.empty()) return ExitCode::bad_usage;
  for (const std::string& loss : merged.losses) fmt::print(stderr, "coord: {}\n", printable(loss));

  const report::Tally& tally = merged.tally;
  fmt::print("Merged {} into {}: {}, {} failed, {}, {} skipped\n", counted(merged.files, "file"),
             printable(options.out), counted(tally.tests, "test"), tally.failures,
             counted(tally.errors, "error"), tally.skipped);
  if (merged.nothing_to_run && (merged.of_shards || options.check)) {
    fmt::print(stderr, "coord: no {} had a test to run. Check the selection and the `when` of the rules\n",
               merged.of_shards ? "shard" : "input");
    return ExitCode::nothing_selected;
  }
  const bool red = tally.failures + tally.errors > 0;
  // No shard has failed for a test that ran nowhere, so nothing else would.
  return (red && options.check) || !merged.losses.empty() ? ExitCode::tests_failed : ExitCode::success;
}

}  // namespace

cli::Command merge_command() {
  return {.name = "merge",
          .summary = "Join JUnit files, from shards or from other tools, into one valid report",
          .operands = "FILE...",
          .operands_help = "JUnit files, or folders to search for *.xml",
          .groups = cli::table_of<MergeOptions>(),
          .examples = {"coord merge shard-1 shard-2 shard-3 -o junit.xml --check"},
          .run = run_merge};
}

}  // namespace coord::commands
