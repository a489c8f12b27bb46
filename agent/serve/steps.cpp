#include "agent/serve/steps.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "agent/serve/facts.hpp"
#include "common/base/error.hpp"
#include "common/model/secret_mask.hpp"

namespace coord::serve {
namespace {

constexpr Seconds first_back_off{1};
constexpr Seconds longest_back_off{60};

std::vector<Device> devices_of(const jobs::RunContext& run) {
  std::vector<Device> devices = run.machine.offer().devices;
  std::erase_if(devices, [&](const Device& device) {
    return std::ranges::count(run.unused_devices, device.index) > 0;
  });
  return devices;
}

/// The coordinator hears of this machine's variables only after the steps.
void hide_secrets(const Environment& env, msg::Unfit& failure) {
  SecretMask mask;
  for (const auto& [name, value] : env) mask.add(name, value);
  mask.hide_in(failure.reason);
  mask.hide_in(failure.output);
}

}  // namespace

// This supervisor clears the run's scratch folder away if the agent is killed.
Steps::Steps(const jobs::RunContext& run, jobs::Inbox& inbox)
    : run_(run), inbox_(inbox), slot_context_(run, "steps"), supervisor_(run.scratch) {
  supervisor_.start();
  slot_context_.tidy();
}

std::optional<msg::Unfit> Steps::prepare() {
  for (const Step& step : run_.setup.prepare) {
    if (step.when != Condition{})
      gather_facts();  // Anew, since the steps before it may have installed something.
    if (!applies(step)) continue;
    auto failure = run_with_retries(step, "prepare step");
    if (failure && step.required) return failure;
    if (failure) run_.outbox.send(msg::Warning{.text = failure->reason});
  }
  return std::nullopt;
}

std::optional<msg::Unfit> Steps::check() {
  gather_facts();
  if (run_.setup.coverage && !facts_.python.empty() && !has_coverage_) {
    return msg::Unfit{msg::Blame::configuration,
                      "--coverage needs coverage.py; install it for the suite's Python"};
  }
  for (const Step& step : run_.setup.checks) {
    if (!applies(step)) continue;
    auto failure = run_with_retries(step, "check");
    if (failure && step.required) return failure;
    facts_.checks[step.name] = !failure;
  }
  return std::nullopt;
}

void Steps::gather_facts() {
  const jobs::JobContext job_context = slot_context_.job_context(run_.setup.defaults, lease_of(0));
  facts_ = {.host = host_name(),
            .os = "linux",
            .release = system_release(),
            .driver = run_.machine.driver(),
            .confinement = run_.machine.confinement_mode(),
            .env = run_.env,
            .root = run_.root,
            .labels = run_.machine.offer().labels};
  for (const auto& [name, value] : run_.setup.passed_env) facts_.passed.push_back(name);
  for (const auto& [name, value] : run_.setup.defaults.env) {
    facts_.overridden[name] = run_.env.contains(name) ? std::optional(run_.env.at(name)) : std::nullopt;
    // Extending a variable, as one does with PATH, brings in no other's value.
    if (value && contains(replace_all(*value, "{env:" + name + "}", ""), "{env:"))
      facts_.passed.push_back(name);
    facts_.env.erase(name);
    if (const auto found = job_context.start.env.find(name); found != job_context.start.env.end())
      facts_.env.insert(*found);
  }
  const auto python = run_.setup.needs_python ? probe_python(job_context) : std::nullopt;
  if (!python) return;
  facts_.python = python->version;
  facts_.packages = python->packages;
  has_coverage_ = python->has_coverage;
  if (python->has_pytest) {
    facts_.packages.try_emplace("pytest");
  } else {
    facts_.packages.erase("pytest");
  }
}

std::optional<runners::PythonFacts> Steps::probe_python(const jobs::JobContext& job_context) {
  const fs::path answer = slot_context_.folder() / "facts";
  const Fd file(::open(answer.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw Error("cannot write {}: {}", answer.string(), errno_text());
  process::Spawn spawn = job_context.spawn(run_.python.facts_command(job_context.start.python));
  spawn.cwd = run_.root;
  spawn.fds = {{STDOUT_FILENO, file.get()}};
  try {
    // A short start_timeout is meant for the suite's own imports.
    const Seconds timeout = std::max(run_.setup.defaults.timeouts.start, Timeouts{}.start);
    jobs::AttemptPoller(supervisor_, inbox_, run_.outbox).run(std::move(spawn), timeout);
    return runners::decode_python_facts(read_file(answer));
  } catch (const Error&) {
    return std::nullopt;  // A suite of commands needs no Python.
  }
}

bool Steps::applies(const Step& step) const {
  return !inbox_.closed() && holds(step.when, {.facts = facts_, .devices = devices_of(run_)});
}

std::optional<msg::Unfit> Steps::run_with_retries(const Step& step, std::string_view kind) {
  const std::string title =
      fmt::format("the {} `{}`", kind, step.name.empty() ? shell_join(step.run) : step.name);
  Seconds back_off = first_back_off;
  for (int retries = 0;; ++retries) {
    auto failure = run_once(step);
    if (!failure) return std::nullopt;
    hide_secrets(run_.env, *failure);
    failure->reason = title + " " + failure->reason;
    if (retries == step.retries || inbox_.closed()) return failure;
    run_.outbox.send(msg::Warning{
        .text = fmt::format("{}; trying again in {}", failure->reason, format_duration(back_off))});
    jobs::AttemptPoller(supervisor_, inbox_, run_.outbox).pause(back_off);
    back_off = std::min(2 * back_off, longest_back_off);
  }
}

std::optional<msg::Unfit> Steps::run_once(const Step& step) {
  const std::vector<Device> devices = devices_of(run_);
  if (step.gpus > std::ssize(devices)) {
    return msg::Unfit{.reason = fmt::format("needs {}, and this machine has {}", counted(step.gpus, "GPU"),
                                            describe_devices(devices))};
  }
  const Lease lease = lease_of(step.gpus);
  Launch launch = run_.setup.defaults;
  launch.cwd = step.cwd;
  launch.setup = {step.run};
  try {
    const jobs::JobContext job_context = slot_context_.job_context(launch, lease);
    process::Spawn spawn = job_context.spawn(job_context.start.setup.front());
    spawn.confinement.cores.clear();  // Nothing else runs yet, so a build may have the whole machine.
    runners::CommandEnd end =
        jobs::AttemptPoller(supervisor_, inbox_, run_.outbox).run(std::move(spawn), step.timeout);
    if (end.status && end.status->ok()) return std::nullopt;
    return msg::Unfit{.reason = runners::describe_end(end, step.timeout), .output = std::move(end.output)};
  } catch (const Error& error) {
    return msg::Unfit{.reason = fmt::format("failed: {}", error.what())};
  }
}

Lease Steps::lease_of(int gpus) const {
  const Offer& offer = run_.machine.offer();
  Lease lease;
  if (gpus != 0 && !devices_of(run_).empty()) {
    if (!run_.monitor.await_proof()) throw Error("its GPUs cannot be used");
    std::string fault;
    for (const Device& device : devices_of(run_)) {
      const msg::DeviceHealth health = run_.machine.health(device.index);
      if (health.health == msg::Health::sick) {
        fault = fmt::format("GPU {} is out of service: {}", device.index, health.reason);
      } else if (gpus < 0 || std::ssize(lease.devices) < gpus) {
        lease.devices.push_back(device.index);
      }
    }
    // As a failure of the step, this could turn into a reason to skip the GPU tests.
    if (std::ssize(lease.devices) < std::max(gpus, 1)) throw Error("a step needs GPUs, and {}", fault);
  }
  if (lease.devices.empty()) lease.slot = std::min(offer.gpu_slots(), offer.slots() - 1);
  return lease;
}

}  // namespace coord::serve
