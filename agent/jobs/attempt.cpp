#include "agent/jobs/attempt.hpp"

#include <algorithm>

#include "agent/jobs/ranks/rank_command.hpp"
#include "common/base/error.hpp"

namespace coord::jobs {
namespace {

/// Some helpers, such as the resource tracker of `multiprocessing`, end by themselves just after their
/// parent.
constexpr Seconds leftover_grace{1};

runners::Task task_of(Runner runner) {
  if (runner == Runner::gtest) return runners::Task::gtest;
  if (runner == Runner::catch2) return runners::Task::catch2;
  return runner == Runner::script ? runners::Task::script : runners::Task::pytest;
}

std::string name_a_few(Strings names) {
  constexpr std::size_t few = 3;
  const std::size_t count = names.size();
  if (count <= few) return join(names, ", ");
  names.resize(few);
  return fmt::format("{} and {} more", join(names, ", "), count - few);
}

}  // namespace

Attempt::Attempt(const SlotResources& resources, const msg::Assign& assign)
    : resources_(resources),
      run_(resources.slot_context.run()),
      assign_(assign),
      launch_(assign.launch),
      poller_(resources.supervisor, resources.inbox, run_.outbox, assign.attempt),
      finished_{.attempt = assign.attempt} {}

msg::Finished Attempt::run() {
  if (assign_.skip_file) {
    poller_.send(msg::Started{assign_.attempt});
    if (assign_.node_rank == 0) report_file(skipped_result(*assign_.skip_file));
    return finished_;
  }
  poller_.watch_node(run_.scratch);
  devices::DeviceUse device_use = run_.machine.occupy(assign_.lease);
  if (!device_use.refusals().empty()) return {.attempt = assign_.attempt, .ending = msg::Ending::interrupted};
  poller_.send(msg::Started{assign_.attempt});
  poller_.watch(&device_use);
  const Artifacts artifacts(run_.root, launch_.artifacts);
  if (assign_.node_rank > 0) poller_.name_log(fmt::format("node-{}", assign_.node_rank));
  if (assign_.node_count > 1) form_group();
  run_job();
  if (group_) group_->add_to(finished_);
  poller_.finish_log();
  send_files(artifacts);
  hand_over(device_use);
  poller_.watch(nullptr);
  return finished_;
}

void Attempt::run_job() {
  try {
    resources_.servers.prune();
    resources_.slot_context.begin_job();
    const auto nodes = group_ ? group_->meet() : NodeGroup{};
    if (!nodes) return;
    const JobContext job_context = resources_.slot_context.job_context(launch_, assign_.lease, *nodes);
    if (!run_setup(job_context)) return sweep(Leftovers::expected);
    if (launch_.ctest) return run_ctest(job_context);
    if (group_ || (launch_.collects() && !launch_.wrapper.empty())) return run_ranks(job_context);
    launch_.collects() ? run_worker(job_context) : run_command(job_context);
  } catch (const Error& error) {
    sweep(Leftovers::expected);
    report_file(error_result(error_type::crash, error.what()));
  }
}

bool Attempt::run_setup(const JobContext& job_context) {
  for (std::size_t step = 0; step < launch_.setup.size(); ++step) {
    runners::CommandEnd end =
        poller_.run(job_context.spawn(job_context.start.setup[step]), launch_.timeouts.start);
    if (poller_.cancelled()) {
      finished_.ending = msg::Ending::interrupted;
      return false;
    }
    if (end.status && end.status->ok()) continue;
    // It is named as it is written: filled in, it may hold a secret.
    Result result = error_result(end.status ? error_type::collection : error_type::timeout,
                                 fmt::format("the setup command `{}` {}", shell_join(launch_.setup[step]),
                                             runners::describe_end(end, launch_.timeouts.start)));
    result.out = std::move(end.output);
    report_file(std::move(result));
    return false;
  }
  return true;
}

void Attempt::run_command(const JobContext& job_context) {
  runners::CommandEnd end = poller_.run(job_context.spawn(job_context.start.command), launch_.timeouts.test);
  sweep(end.status ? Leftovers::unexpected : Leftovers::expected);
  if (!end.status && poller_.cancelled()) {
    finished_.ending = msg::Ending::interrupted;
    return;
  }
  for (msg::Reported& reported :
       runners::judge_command(assign_, end, resources_.slot_context.junit(), run_.setup.keep_all_output))
    poller_.send(std::move(reported));
}

void Attempt::form_group() {
  group_.emplace(poller_, resources_.slot_context, assign_,
                 [this](bool is_leak) { sweep(is_leak ? Leftovers::unexpected : Leftovers::expected); });
}

void Attempt::run_ranks(const JobContext& job_context) {
  runners::WorkerRequest request = worker_request(job_context);
  auto command = ranks::rank_command(poller_, resources_.slot_context, assign_, job_context, request);
  if (!command) return run_worker(job_context);
  if (!group_) form_group();
  ranks::LocalRanks local(poller_, resources_.slot_context, assign_, job_context, std::move(*command),
                          std::move(request));
  group_->run(local);
}

void Attempt::run_worker(const JobContext& job_context) {
  AttemptState state(assign_, poller_.now());
  Worker worker(poller_, run_, resources_.servers, launch_, job_context, worker_request(job_context));
  while (!worker.status() && !state.gave_up()) {
    pass_notes(worker, state);
    state.on_warmup(worker.warmup());
    state.on_time(poller_.now());
    apply_effects(worker, state);
    worker.wait(state.deadline());
    pass_events(worker, state);
  }
  if (!worker.status()) worker.abandon();
  sweep(state.stopping() ? Leftovers::expected : Leftovers::unexpected);
  while (!stuck_ && worker.read_channel()) pass_events(worker, state);
  poller_.drain_log();
  const bool needs_evidence = state.needs_evidence(worker.status());
  state.on_exit(needs_evidence ? worker.evidence() : ExitEvidence{.status = worker.status()}, poller_.now());
  apply_effects(worker, state);

  finished_.ending = state.ending();
  finished_.usage = state.usage();
  resources_.servers.learn(finished_.usage.import_facts);
  finished_.usage.warmup = worker.warmup();
  finished_.usage.startup = std::max(Seconds(0), state.usage().startup - worker.warmup());
}

runners::WorkerRequest Attempt::worker_request(const JobContext& job_context) const {
  std::optional<ImportFacts> imports;
  if (assign_.imports) imports = resources_.servers.learn(*assign_.imports);
  return {.task = task_of(launch_.runner),
          .base = run_.base,
          .root = run_.root,
          .file = launch_.file,
          .command = is_native(launch_.runner) ? job_context.start.command : Strings{},
          .args = job_context.start.args,
          .folder = resources_.slot_context.folder(),
          .selection = launch_.selection,
          .scope = assign_.scope,
          .tests = assign_.tests,
          .only_first = assign_.only_first,
          .poison = launch_.poison,
          .coverage = run_.setup.coverage,
          .keep_all_output = run_.setup.keep_all_output,
          .live_output = run_.setup.live_output,
          .companions = assign_.companions,
          .partial = assign_.partial,
          .run_scope = assign_.run_scope,
          .identity = assign_.identity,
          .force_split = launch_.force_split,
          .may_retry = assign_.may_retry,
          .imports = imports,
          .may_continue = assign_.may_continue,
          .with_other_pieces = assign_.with_other_pieces};
}

void Attempt::pass_events(Worker& worker, AttemptState& state) {
  try {
    while (auto event = worker.next_event()) state.on_event(std::move(*event), poller_.now());
  } catch (const runners::LongId& error) {
    state.on_fault(error_result(error_type::collection, error.what()), poller_.now());
  } catch (const Error& error) {
    state.on_breach(error.what(), poller_.now());
  }
  apply_effects(worker, state);
}

void Attempt::pass_notes(Worker& worker, AttemptState& state) {
  if (poller_.cancelled()) state.on_cancel(poller_.now());
  for (msg::ToAgent& note : poller_.take_notes()) {
    if (auto* select = std::get_if<msg::Select>(&note)) {
      worker.write(runners::encode(runners::WorkerSelect{std::move(select->tests)}));
      state.on_select(poller_.now());
    } else {
      state.on_release(std::get<msg::Release>(note));
    }
  }
}

void Attempt::apply_effects(Worker& worker, AttemptState& state) {
  const Overloaded apply{
      [&](msg::ToCoordinator& message) { poller_.send(std::move(message)); },
      [&](SendSignal& signal) { worker.signal(signal.number); },
      [&](TokensAreBack&) { worker.write(runners::encode(runners::WorkerSelect{.tokens_are_back = true})); },
      [&](TakeTokens& wanted) { state.on_tokens_taken(worker.take_tokens(wanted)); }};
  for (auto effects = state.take_effects(); !effects.empty(); effects = state.take_effects()) {
    for (Effect& effect : effects) std::visit(apply, effect);
  }
}

void Attempt::sweep(Leftovers leftovers) {
  if (keeps_processes(launch_)) return;
  const bool is_leak = leftovers == Leftovers::unexpected;
  const process::Swept swept = resources_.supervisor.sweep(
      {.spare = resources_.servers.spare(), .grace = is_leak ? leftover_grace : Seconds(0)});
  if (is_leak && !swept.killed.empty())
    warn("leaked a process, which was killed: " + name_a_few(swept.killed));
  if (swept.stuck.empty()) return;
  stuck_ = true;
  poller_.send(msg::LeaseStuck{assign_.lease, fmt::format("SIGKILL did not end {}, started by {}",
                                                          name_a_few(swept.stuck), launch_.file)});
}

void Attempt::send_files(const Artifacts& artifacts) {
  const std::string folder = assign_.node_rank > 0 ? fmt::format("node-{}/", assign_.node_rank) : "";
  for (const std::string& path : artifacts.changed()) {
    if (!send_file(poller_, run_.root / path, {.attempt = assign_.attempt, .path = folder + path})) {
      warn(fmt::format("cannot read its artifact {}: {}", path, errno_text()));
    }
  }
  if (!run_.setup.coverage) return;
  send_file(poller_, resources_.slot_context.folder() / runners::coverage_file,
            {.attempt = assign_.attempt, .kind = msg::FileKind::coverage, .path = runners::coverage_file});
}

void Attempt::hand_over(devices::DeviceUse& device_use) {
  while (!stuck_ && !resources_.inbox.closed() && !device_use.settled()) {
    poller_.wait(poller_.now() + devices::DeviceUse::settle_period);
  }
  if (auto leak = device_use.leak()) warn(std::move(*leak));
  finished_.usage.peak_device_bytes = device_use.peak_bytes();
  finished_.usage.busy_percent = device_use.busy_percent();
  finished_.usage.core_percent = poller_.meter().core_percent();
  finished_.usage.peak_host_bytes = poller_.meter().peak_bytes();
  poller_.sample_devices();
}

void Attempt::report_file(Result result) {
  if (group_) return group_->fail(std::move(result));
  poller_.send(msg::Reported{assign_.attempt, file_case(launch_.file), std::move(result)});
}

void Attempt::warn(std::string text) { poller_.send(msg::Warning{assign_.attempt, std::move(text)}); }

}  // namespace coord::jobs
