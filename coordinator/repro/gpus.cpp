#include "coordinator/repro/gpus.hpp"

#include "common/base/child.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::repro {
namespace {

int gpus_wanted(const Target& target) {
  constexpr int all = 1'000'000;
  if (target.lease) return static_cast<int>(target.lease->devices.size());
  const Needs needs = settle_gpus(target.job.needs, true);
  return needs.gpus == GpuCount::all ? all : needs.max_gpus;
}

int gpus_demanded(const Needs& needs) {
  return needs.gpus == GpuCount::automatic ? 0 : needs.gpus == GpuCount::all ? 1 : needs.min_gpus;
}

/// The user's options, then the architecture that the job is bound to, then the run's options.
Strings device_options(const Target& target, cli::Arguments arguments) {
  const Strings& architectures = target.job.needs.when.arch;
  cli::Arguments defaults = target.offer;
  if (!architectures.empty()) cli::set(cli::row(&cli::OfferOptions::architectures), architectures, defaults);
  arguments.options.merge(defaults.options);
  return cli::forwarded_offer_options(arguments);
}

}  // namespace

Gpus choose_gpus(const Target& target, std::optional<int> asked, const cli::Arguments& arguments) {
  Strings command{own_executable().replace_filename("coord-agent"), "env", "--gpus",
                  std::to_string(asked.value_or(gpus_wanted(target)))};
  for (std::string& word : device_options(target, arguments)) command.push_back(std::move(word));
  const Captured answer = capture({.command = command, .session = Session::shared});
  if (!answer.ok()) throw Error("cannot choose GPUs: {}", trim(answer.err));

  Gpus gpus;
  for (const std::string& line : split_lines(answer.out)) {
    const auto equals = line.find('=');
    auto& value = gpus.env[line.substr(0, equals)];
    if (equals != std::string::npos) value = line.substr(equals + 1);
  }
  gpus.count = static_cast<int>(split(gpus.env["COORD_GPUS"].value_or(""), ',').size());
  if (const int demanded = gpus_demanded(target.job.needs); gpus.count < demanded && !asked) {
    throw Error("{} needs {} and this machine has {}; try it anyway with --gpus {}", target.job.label(),
                counted(demanded, "GPU"), gpus.count, gpus.count);
  }
  return gpus;
}

}  // namespace coord::repro
