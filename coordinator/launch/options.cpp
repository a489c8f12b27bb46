#include <array>

#include "common/base/environment.hpp"
#include "coordinator/launch/hosts.hpp"
#include "coordinator/launch/launcher.hpp"

namespace coord::launch {
namespace {

Kind named_kind(const cli::Arguments& arguments) {
  if (const auto choice = arguments.choice("launcher", {"local", "ssh", "slurm"})) {
    return std::array{Kind::local, Kind::ssh, Kind::slurm}.at(*choice);
  }
  if (arguments.has("hosts") || arguments.has("host-file")) return Kind::ssh;
  return arguments.has("nodes") ? Kind::none : Kind::plain;
}

/// A default from coord.toml or the environment may be meant for another launcher; a typed option is not.
void refuse_if_typed(const cli::Arguments& arguments, const Strings& names, std::string_view needs) {
  for (const std::string& name : names) {
    if (arguments.has(name) && arguments.options.at(name).origin.starts_with("-")) {
      throw Error("--{} needs {}", name, needs);
    }
  }
}

int ssh_node_count(const cli::Arguments& arguments, std::optional<int> asked) {
  const std::size_t hosts = chosen_hosts(arguments).size();
  if (asked && static_cast<std::size_t>(*asked) > hosts) {
    throw Error("--nodes {} needs as many hosts, but got {}. Add hosts or leave --nodes out", *asked, hosts);
  }
  return asked.value_or(static_cast<int>(hosts));
}

int slurm_node_count(std::optional<int> asked) {
  const auto allocated = parse_integer(env_value("SLURM_JOB_NUM_NODES").value_or(""));
  if (!allocated || !env_value("SLURM_JOB_ID")) return asked.value_or(1);
  if (asked && *asked > *allocated) {
    throw Error("--nodes {} is more than the {} of this Slurm allocation. Leave --nodes out to use them all",
                *asked, *allocated);
  }
  return asked.value_or(static_cast<int>(*allocated));
}

}  // namespace

cli::OptionGroup options() {
  using cli::Arity;
  return {
      "Starting agents",
      {
          {"launcher", "local|ssh|slurm", "Start the agents too; local divides this machine among them"},
          {"hosts", "A,B", "Start an agent on each of these through ssh", 0, Arity::repeated},
          {"host-file", "FILE", "More hosts, one a line"},
          {"ssh-arg", "WORD", "Pass this to ssh, as in --ssh-arg=-p2222", 0, Arity::repeated},
          {"srun-arg", "WORD", "Pass this to srun, as in --srun-arg=--gres=gpu:8", 0, Arity::repeated},
          {"agent", "EXE", "coord-agent on the other machines (default: the same path as here, else PATH)"},
          {"workdir", "DIR", "Where the agents find the folder of coord.toml; with --sync, where copies go"},
      }};
}

Kind chosen_kind(const cli::Arguments& arguments) {
  const Kind kind = named_kind(arguments);
  if (kind != Kind::ssh) refuse_if_typed(arguments, {"hosts", "host-file", "ssh-arg"}, "--launcher ssh");
  if (kind != Kind::slurm) refuse_if_typed(arguments, {"srun-arg"}, "--launcher slurm");
  if (kind != Kind::ssh && kind != Kind::slurm)
    refuse_if_typed(arguments, {"agent"}, "--launcher ssh or slurm");
  if (kind == Kind::none)
    refuse_if_typed(arguments, {"workdir"}, "--launcher. Give it to coord-agent instead");
  return kind;
}

int node_count(const cli::Arguments& arguments) {
  const auto asked = arguments.number("nodes", 1);
  switch (chosen_kind(arguments)) {
    case Kind::ssh:
      return ssh_node_count(arguments, asked);
    case Kind::slurm:
      return slurm_node_count(asked);
    default:
      return asked.value_or(1);
  }
}

}  // namespace coord::launch
