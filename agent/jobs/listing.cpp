#include "agent/jobs/listing.hpp"

#include "common/base/error.hpp"

namespace coord::jobs {
namespace {

std::optional<msg::ToCoordinator> take_answer(Worker& worker, AttemptPoller& poller) {
  while (auto event = worker.next_event()) {
    if (auto* listed = std::get_if<runners::event::Listed>(&*event))
      return msg::Listed{std::move(listed->files)};
    if (const auto* refused = std::get_if<runners::event::Refused>(&*event)) {
      return msg::Unfit{msg::Blame::configuration, refused->reason, refused->output};
    }
    if (const auto* warning = std::get_if<runners::event::Warning>(&*event)) {
      poller.send(msg::Warning{.text = warning->text});
    }
  }
  return std::nullopt;
}

msg::ToCoordinator await_listing(Worker& worker, AttemptPoller& poller, const Timeouts& timeouts) {
  std::optional<msg::ToCoordinator> answer;
  Seconds deadline = poller.now() + timeouts.start;
  while (!worker.status() && !poller.cancelled() && poller.now() < deadline) {
    worker.wait(deadline);
    if (answer) continue;
    answer = take_answer(worker, poller);
    if (answer) deadline = poller.now() + timeouts.exit;
  }
  while (!answer && worker.read_channel()) answer = take_answer(worker, poller);
  if (answer) return std::move(*answer);
  poller.drain_log();
  const ExitEvidence evidence = worker.evidence();
  return msg::Unfit{
      msg::Blame::configuration,
      fmt::format("pytest {} while it listed the test files; `files` in coord.toml does without that",
                  runners::describe_end({.status = evidence.status}, timeouts.start)),
      evidence.stacks + evidence.out + evidence.err};
}

}  // namespace

msg::ToCoordinator list_files(const SlotResources& resources, const Lease& lease, const msg::List& list) {
  const RunContext& run = resources.slot_context.run();
  const Launch launch = default_launch(run.setup);
  msg::ToCoordinator answer;
  try {
    resources.servers.prune();
    resources.slot_context.begin_job();
    const JobContext job_context = resources.slot_context.job_context(launch, lease);
    AttemptPoller poller(resources.supervisor, resources.inbox, run.outbox);
    Worker worker(poller, run, resources.servers, launch, job_context,
                  {.task = runners::Task::list,
                   .base = run.base,
                   .root = run.root,
                   .paths = list.paths,
                   .args = job_context.start.args,
                   .folder = resources.slot_context.folder()});
    answer = await_listing(worker, poller, launch.timeouts);
  } catch (const Error& error) {
    answer =
        msg::Unfit{msg::Blame::configuration, fmt::format("{}; name a Python with --python", error.what())};
  }
  resources.supervisor.sweep({.spare = resources.servers.spare()});
  return answer;
}

Launch default_launch(const RunSetup& setup) {
  Launch launch = setup.defaults;
  launch.runner = Runner::pytest;
  launch.wrapper.clear();
  return launch;
}

}  // namespace coord::jobs
