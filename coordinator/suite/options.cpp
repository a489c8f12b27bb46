#include "coordinator/suite/suite.hpp"

namespace coord::suite {

std::vector<cli::OptionGroup> options() {
  using enum cli::Arity;
  return {
      {"Suite",
       {
           {"config", "FILE", "The suite's configuration (default: ./coord.toml, if there is one)"},
           {"profile", "NAME", "Apply this profile; several apply in order", 0, repeated},
           {"root", "DIR", "The folder that workers run in and that test ids count from"},
           {"python", "EXE", "The interpreter (default: python3)"},
           {"preload", "MODULE", "Import this once for each slot, not once for each file", 0, repeated},
           {"cold", "", "Start a new interpreter for each job"},
           {"timeout", "TIME", "The limit for each test (default: 15m)"},
           {"retries", "N", "Try a failed test again, in a new process (default: 0)"},
           {"env", "NAME=VALUE", "Set a variable for every job", 0, repeated},
           {"coverage", "", "Gather Python coverage from every worker and combine it"},
       }},
      {"Selection",
       {
           {"include", "PATTERN", "Run only these: a glob, a file, file@variant or @group", 'i', repeated},
           {"exclude", "PATTERN", "Leave these out", 0, repeated},
           {"k", "EXPRESSION", "Run only tests whose names match, as in pytest", 0, repeated},
           {"m", "EXPRESSION", "Run only tests whose marks match, as in pytest", 0, repeated},
           {"first", "PATTERN", "Leave out the files before this one, in name order"},
           {"last", "PATTERN", "Leave out the files after this one"},
           {"bring-to-front", "PATTERN", "Start these first", 0, repeated},
           {"changed-first", "REF", "Start with files changed since a git ref, then earlier failures"},
           {"last-failed", "", "Run only what failed when it last ran"},
           {"only-skipped", "NAME", "Run only what [[skip]] entries skip; with =NAME, those of that name", 0,
            optional_value},
           {"no-skips", "NAME", "Ignore [[skip]] entries; with =NAME, those of that name", 0, optional_value},
           {"shard", "I/N", "Run the I-th of N fixed shares of the jobs, from 1"},
       }},
  };
}

}  // namespace coord::suite
