#include "packaging/manual/manual.hpp"

namespace coord::manual {
namespace {

struct ShellTables {
  Strings calls;        ///< Case patterns for "coord run" and the like.
  std::string words;    ///< Case branches from a call to its commands and options.
  std::string choices;  ///< Case branches from a call and an option to its values.
};

void add_tables(const cli::Command& command, const std::string& call, ShellTables& tables) {
  Strings commands;
  for (const cli::Command& inner : command.commands) {
    commands.push_back(inner.name);
    add_tables(inner, call + " " + inner.name, tables);
  }
  Strings options{"--help"};
  for (const cli::OptionGroup& group : command.groups) {
    for (const cli::Option& option : group.options) {
      for (const std::string& spelling : spellings(option)) {
        options.push_back(spelling);
        // Capitals, as in "RUN|FILE", stand for any value.
        if (!contains(option.value, "|") || option.value == to_upper(option.value)) continue;
        tables.choices +=
            fmt::format("    '{} {}') offers='{}' ;;\n", call, spelling, replace_all(option.value, "|", " "));
      }
    }
  }
  tables.calls.push_back(fmt::format("'{}'", call));
  tables.words +=
      fmt::format("    '{}') offers='{}' options='{}' ;;\n", call, join(commands, " "), join(options, " "));
}

/// Code for both shells. From the array `before` and the word `current`, it sets `offers`; none means files.
std::string choose_offers(const cli::Command& program) {
  ShellTables tables;
  add_tables(program, program.name, tables);
  return fmt::format(R"sh(  local call={} word previous='' offers='' options=''
  for word in "${{before[@]}}"; do
    case "$call $word" in {}) call="$call $word" ;; esac
    [[ $word == "=" ]] || previous=$word
  done
  case $call in
{}  esac
  [[ $previous != -* ]] || offers=''
  [[ $current != -* ]] || offers=$options
  case "$call $previous" in
{}  esac
)sh",
                     program.name, join(tables.calls, " | "), tables.words, tables.choices);
}

}  // namespace

std::string bash_completion(const cli::Command& program) {
  return fmt::format(R"sh(_{0}() {{
  local before=("${{COMP_WORDS[@]:0:COMP_CWORD}}") current=${{COMP_WORDS[COMP_CWORD]#=}}
{1}  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}}
complete -o default -F _{0} {2}
)sh",
                     replace_all(program.name, "-", "_"), choose_offers(program), program.name);
}

std::string zsh_completion(const cli::Command& program) {
  return fmt::format(R"sh(#compdef {}
  local before=("${{(@)words[1,CURRENT-1]}}") current=$PREFIX
{}  if [[ -n $offers ]]; then compadd -- ${{=offers}}; else _files; fi
)sh",
                     program.name, choose_offers(program));
}

}  // namespace coord::manual
