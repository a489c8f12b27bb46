#include "coordinator/suite/config/options.hpp"

namespace coord::suite {

cli::Table ConfigOptions::table() {
  return {{"Suite",
           {{"config", "FILE", "The suite's configuration (default: ./coord.toml, if there is one)", &config},
            {"profile", "NAME", "Apply this profile; several apply in order", &profiles},
            {"root", "DIR", "The folder that workers run in and that test ids count from", &root}}}};
}

cli::Table SuiteOptions::table() {
  using enum cli::Arity;
  const cli::Rows suite{
      {"python", "EXE", "The interpreter (default: python3)", &python},
      {"preload", "MODULE", "Import this once for each slot, even if files do not begin with it", &preload},
      {"cold", "", "Start a new interpreter for each job", &cold},
      {"timeout", "TIME", "The limit for each test (default: 15m)", &timeout},
      {"retries", "N", "Try a failed test again, in a new process (default: 0)", &retries},
      {"env", "NAME=VALUE", "Set a variable for every job", &env},
      {"coverage", "", "Gather Python coverage from every worker and combine it", &coverage},
  };
  const cli::Rows selection{
      {"include", "PATTERN", "Run only these: a glob, a file, file@variant or @group", &include, 'i'},
      {"exclude", "PATTERN", "Leave these out", &exclude},
      {"k", "EXPRESSION", "Run only tests whose names match, as in pytest", &k},
      {"m", "EXPRESSION", "Run only tests whose marks match, as in pytest", &m},
      {"first", "PATTERN", "Leave out the files before this one, in name order", &first},
      {"last", "PATTERN", "Leave out the files after this one", &last},
      {"bring-to-front", "PATTERN", "Start these first", &bring_to_front},
      {"changed-first", "REF", "Start with files changed since a git ref, then earlier failures",
       &changed_first},
      {"last-failed", "", "Run only what failed when it last ran", &last_failed},
      {"only-skipped", "NAME", "Run only what [[skip]] entries skip; with =NAME, those of that name",
       &only_skipped, 0, optional_value},
      {"no-skips", "NAME", "Ignore [[skip]] entries; with =NAME, those of that name", &no_skips, 0,
       optional_value},
      {"no-quarantine", "NAME", "Ignore [[quarantine]] entries; with =NAME, those of that name",
       &no_quarantine, 0, optional_value},
      {"shard", "I/N", "Run the I-th of N fixed shares of the jobs, from 1", &shard},
  };
  return cli::joined({ConfigOptions::table(), {{"Suite", suite}, {"Selection", selection}}});
}

}  // namespace coord::suite
