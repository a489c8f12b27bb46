#include "common/base/environment.hpp"
#include "coordinator/launch/hosts.hpp"
#include "coordinator/launch/launcher.hpp"

namespace coord::launch {
namespace {

Kind named_kind(const LaunchOptions& options) {
  if (options.launcher) return *options.launcher;
  if (options.hosts.is_set() || options.host_file.is_set()) return Kind::ssh;
  return options.nodes ? Kind::none : Kind::plain;
}

/// A default from coord.toml or the environment may be meant for another launcher; a typed option is not.
void refuse_if_typed(std::initializer_list<cli::RawValue> values, std::string_view needs) {
  for (const cli::RawValue& value : values) {
    if (value.is_from_command_line()) throw Error("{} needs {}", value.origin, needs);
  }
}

int ssh_node_count(const LaunchOptions& options, std::optional<int> asked) {
  const std::size_t hosts = chosen_hosts(options).size();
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

cli::Table LaunchOptions::table() {
  const cli::Choices<Kind> kinds{
      {"local", Kind::local}, {"ssh", Kind::ssh}, {"slurm", Kind::slurm}, {"kubernetes", Kind::kubernetes}};
  return {
      {"Cluster", {{"nodes", "N", "Use N agents (default: one on this machine)", cli::Member(&nodes, 1)}}},
      {"Starting agents",
       {
           {"launcher", "local|ssh|slurm|kubernetes",
            "Start the agents too; local divides this machine among them", cli::Member(&launcher, kinds)},
           {"hosts", "A,B", "Start an agent on each of these through ssh", &hosts},
           {"host-file", "FILE", "More hosts, one a line", &host_file},
           {"ssh-arg", "WORD", "Pass this to ssh, as in --ssh-arg=-p2222", &ssh_args},
           {"srun-arg", "WORD", "Pass this to srun, as in --srun-arg=--gres=gpu:8", &srun_args},
           {"image", "IMAGE", "The image of the agents' pods. It need not contain coord", &image},
           {"pod-template", "FILE", "A Pod that gives the agents GPUs, node selectors, volumes and labels",
            &pod_template},
           {"advertise", "HOST", "The name under which the agents reach this machine", &advertise},
           {"agent", "EXE",
            "coord-agent on the other machines (default: the same path as here, else PATH; pods get a copy)",
            &agent},
           {"workdir", "DIR", "Where the agents find the folder of coord.toml; with --sync, where copies go",
            &workdir},
       }}};
}

Kind chosen_kind(const LaunchOptions& options) {
  const Kind kind = named_kind(options);
  if (kind != Kind::ssh)
    refuse_if_typed({options.hosts, options.host_file, options.ssh_args}, "--launcher ssh");
  if (kind != Kind::slurm) refuse_if_typed({options.srun_args}, "--launcher slurm");
  if (kind != Kind::kubernetes)
    refuse_if_typed({options.image, options.pod_template}, "--launcher kubernetes");
  if (kind == Kind::none || is_local(kind))
    refuse_if_typed({options.agent, options.advertise}, "--launcher ssh, slurm or kubernetes");
  if (kind == Kind::kubernetes && !options.image.is_set() && !options.pod_template.is_set())
    throw Error("--launcher kubernetes needs --image, or a --pod-template that names one");
  if (kind == Kind::none) refuse_if_typed({options.workdir}, "--launcher. Give it to coord-agent instead");
  return kind;
}

int node_count(const LaunchOptions& options) {
  const auto asked = options.nodes;
  switch (chosen_kind(options)) {
    case Kind::ssh:
      return ssh_node_count(options, asked);
    case Kind::slurm:
      return slurm_node_count(asked);
    default:
      return asked.value_or(1);
  }
}

}  // namespace coord::launch
