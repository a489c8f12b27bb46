#include "agent/jobs/listing.hpp"

#include "common/base/error.hpp"

namespace coord::jobs {
namespace {

std::optional<msg::ToCoordinator> take_answer(Worker& worker, Vigil& vigil) {
  while (auto event = worker.next_event()) {
    if (auto* listed = std::get_if<runners::event::Listed>(&*event))
      return msg::Listed{std::move(listed->files)};
    if (const auto* refused = std::get_if<runners::event::Refused>(&*event)) {
      return msg::Unfit{msg::Blame::configuration, refused->reason, refused->output};
    }
    if (const auto* warning = std::get_if<runners::event::Warning>(&*event)) {
      vigil.send(msg::Warning{.text = warning->text});
    }
  }
  return std::nullopt;
}

msg::ToCoordinator await_listing(Worker& worker, Vigil& vigil, const Timeouts& timeouts) {
  std::optional<msg::ToCoordinator> answer;
  Seconds deadline = vigil.now() + timeouts.start;
  while (!worker.status() && !vigil.cancelled() && vigil.now() < deadline) {
    worker.wait(deadline);
    if (answer) continue;
    answer = take_answer(worker, vigil);
    if (answer) deadline = vigil.now() + timeouts.exit;
  }
  while (!answer && worker.read_channel()) answer = take_answer(worker, vigil);
  if (answer) return std::move(*answer);
  vigil.drain_log();
  const Remains remains = worker.remains();
  return msg::Unfit{
      msg::Blame::configuration,
      fmt::format("pytest {} while it listed the test files; `files` in coord.toml does without that",
                  runners::describe_end({.status = remains.status}, timeouts.start)),
      remains.stacks + remains.out + remains.err};
}

}  // namespace

msg::ToCoordinator list_files(const Tools& tools, const Lease& lease, const msg::List& list) {
  const RunContext& run = tools.workplace.run();
  const Launch launch = default_launch(run.setup);
  msg::ToCoordinator answer;
  try {
    tools.servers.prune();
    tools.workplace.begin_job();
    const Setting setting = tools.workplace.setting(launch, lease);
    Vigil vigil(tools.keeper, tools.inbox, run.outbox);
    Worker worker(vigil, run, tools.servers, launch, setting,
                  {.task = runners::Task::list,
                   .base = run.base,
                   .root = run.root,
                   .paths = list.paths,
                   .args = setting.start.args,
                   .folder = tools.workplace.folder()});
    answer = await_listing(worker, vigil, launch.timeouts);
  } catch (const Error& error) {
    answer =
        msg::Unfit{msg::Blame::configuration, fmt::format("{}; name a Python with --python", error.what())};
  }
  tools.keeper.sweep({.spare = tools.servers.spare()});
  return answer;
}

Launch default_launch(const RunSetup& setup) {
  Launch launch = setup.defaults;
  launch.runner = Runner::pytest;
  launch.wrapper.clear();
  return launch;
}

}  // namespace coord::jobs
