#include "agent/jobs/slot.hpp"

#include "agent/jobs/listing.hpp"
#include "common/base/error.hpp"

namespace coord::jobs {

Slot::Slot(const RunContext& run, int number)
    : run_(run), number_(number), warm_lease_{.slot = number}, thread_([this] { serve(); }) {}

Slot::~Slot() {
  inbox_.close();
  thread_.join();
}

void Slot::serve() {
  try {
    SlotContext slot_context(run_, std::to_string(number_));
    process::Supervisor supervisor;
    Servers servers(run_, supervisor, number_);
    const SlotResources resources{supervisor, inbox_, slot_context, servers};
    process::Supervisor never_swept;
    const SlotResources keeping{never_swept, inbox_, slot_context, servers};
    const Overloaded work{
        [&](const msg::Warm& hint) { warm(resources, hint.lease); },
        [&](const msg::List& list) { run_.outbox.send(list_files(resources, warm_lease_, list)); },
        [&](const msg::Assign& assign) {
          carry_out(keeps_processes(assign.launch) ? keeping : resources, assign);
        },
        [](const auto&) {}};
    while (const auto message = inbox_.next()) std::visit(work, *message);
  } catch (const std::exception& error) {
    run_.outbox.send(msg::Unfit{.reason = fmt::format("slot {} failed: {}", number_, error.what())});
  }
}

void Slot::warm(const SlotResources& resources, const Lease& lease) {
  warm_lease_ = lease;
  if (!starts_warm(run_.setup.defaults) || stuck_) return;
  try {
    resources.servers.prune();
    resources.slot_context.tidy();
    resources.servers.acquire(run_.setup.defaults,
                              resources.slot_context.job_context(run_.setup.defaults, lease));
  } catch (const Error&) {
    // It was only a hint. A job that needs this server will meet the same error, and report it.
  }
}

void Slot::carry_out(const SlotResources& resources, const msg::Assign& assign) {
  msg::Finished finished{.attempt = assign.attempt, .ending = msg::Ending::interrupted};
  const bool needs_proof = !assign.lease.devices.empty();
  // The slow imports need not wait for the proof.
  if (needs_proof && !assign.launch.preload.empty() && run_.monitor.is_proving())
    warm(resources, assign.lease);
  const bool may_start = !stuck_ && (!needs_proof || run_.monitor.await_proof());
  if (const auto file = run_.code.edited_file_lately()) {
    run_.outbox.send(msg::Unfit{
        .reason = fmt::format("{} changed during the run; leave that checkout alone, or use --sync",
                              file->string())});
  } else if (may_start) {
    Attempt attempt(resources, assign);
    finished = attempt.run();
    stuck_ = attempt.stuck();
  }
  run_.outbox.send(std::move(finished));
}

}  // namespace coord::jobs
