#include "coordinator/schedule/model_agent.hpp"

#include <algorithm>

namespace coord::schedule {

void ModelAgent::receive(const msg::ToAgent& message, Seconds now) {
  std::visit(Overloaded{
                 [&](const msg::Assign& attempt) {
                   Slot& slot = slots_[attempt.lease.slot];
                   slot.push_back({.attempt = attempt});
                   if (slot.size() == 1) start(slot, now);
                 },
                 [&](const msg::Select& selection) {
                   Slot* slot = slot_running(selection.attempt);
                   if (slot == nullptr) return;
                   Worker& worker = slot->front();
                   Strings& tests = worker.attempt.tests;
                   tests.insert(tests.end(), selection.tests.begin(), selection.tests.end());
                   worker.asks = worker.attempt.may_continue && !selection.tests.empty();
                   begin_test(*slot, now);
                 },
                 [&](const msg::Release& request) { release(request); },
                 [&](const msg::Recall& recall) { withdraw(recall.attempt, false, now); },
                 [&](const msg::Cancel& cancel) { withdraw(cancel.attempt, true, now); },
                 [](const auto&) {},
             },
             message);
}

void ModelAgent::advance(Seconds now) {
  for (auto& [number, slot] : slots_) {
    if (slot.empty() || slot.front().due > now) continue;
    slot.front().phase == Phase::starting ? collect(slot, now) : end_test(slot, now);
  }
}

Seconds ModelAgent::wake_at() const {
  Seconds soonest = never;
  for (const auto& [number, slot] : slots_) {
    if (!slot.empty()) soonest = std::min(soonest, slot.front().due);
  }
  return soonest;
}

ModelAgent::Slot* ModelAgent::slot_running(AttemptId attempt) {
  for (auto& [number, slot] : slots_) {
    if (!slot.empty() && slot.front().attempt.attempt == attempt) return &slot;
  }
  return nullptr;
}

void ModelAgent::withdraw(AttemptId attempt, bool even_if_started, Seconds now) {
  if (Slot* slot = slot_running(attempt)) {
    if (even_if_started) finish(*slot, msg::Ending::interrupted, now);
    return;
  }
  for (auto& [number, slot] : slots_) {
    if (std::erase_if(slot, [&](const Worker& worker) { return worker.attempt.attempt == attempt; }) > 0) {
      send_(msg::Finished{attempt, msg::Ending::interrupted});
    }
  }
}

void ModelAgent::release(const msg::Release& request) {
  Slot* slot = slot_running(request.attempt);
  if (slot == nullptr) return;
  Strings& tests = slot->front().attempt.tests;
  const std::size_t kept = std::min<std::size_t>(slot->front().position + 2, tests.size());
  auto count = std::min<std::uint32_t>(request.count, tests.size() - kept);
  if (request.all_or_none && count < request.count) count = 0;
  tests.resize(tests.size() - count);
  if (count > 0) slot->front().asks = slot->front().attempt.may_continue;
  send_(msg::Released{request.attempt, count});
}

void ModelAgent::start(Slot& slot, Seconds now) {
  Worker& worker = slot.front();
  // The other nodes of a group end when they are cancelled, once their lead has finished.
  worker.due = worker.attempt.node_rank > 0 ? never : now + workload_.startup(worker.attempt);
  send_(msg::Started{worker.attempt.attempt});
}

void ModelAgent::collect(Slot& slot, Seconds now) {
  Worker& worker = slot.front();
  msg::Assign& attempt = worker.attempt;
  if (attempt.skip_file) {
    send_(msg::Reported{attempt.attempt, file_case(attempt.launch.file), skipped_result(*attempt.skip_file)});
    return finish(slot, msg::Ending::ran, now);
  }
  if (!attempt.launch.collects()) {
    attempt.tests = {attempt.launch.file};
    return begin_test(slot, now);
  }
  msg::Collected collected{.attempt = attempt.attempt, .cases = workload_.collect(attempt)};
  std::size_t digest = 0;
  for (const TestCase& test : collected.cases) {
    digest ^= std::hash<std::string>{}(test.id);
    if (attempt.scope == msg::Scope::all) attempt.tests.push_back(test.id);
  }
  collected.digest = std::to_string(digest);
  if (attempt.scope != msg::Scope::all) collected.cases.clear();
  send_(std::move(collected));
  worker.phase = Phase::waiting;
  worker.due = never;
  worker.asks = attempt.may_continue && attempt.scope != msg::Scope::all;
  if (attempt.scope != msg::Scope::ask) begin_test(slot, now);
}

void ModelAgent::begin_test(Slot& slot, Seconds now) {
  Worker& worker = slot.front();
  const bool at_end =
      worker.position == worker.attempt.tests.size() || (worker.attempt.only_first && worker.position > 0);
  if (at_end) return finish(slot, msg::Ending::ran, now);
  if (worker.asks && worker.position + 1 == worker.attempt.tests.size()) {
    worker.phase = Phase::waiting;
    worker.due = never;
    return send_(msg::WantsMore{worker.attempt.attempt});
  }
  worker.phase = Phase::testing;
  worker.result = workload_.run(worker.attempt, worker.attempt.tests[worker.position]);
  worker.due = now + worker.result.duration;
  if (worker.attempt.launch.collects()) send_(msg::TestBegan{worker.attempt.attempt, worker.position});
}

void ModelAgent::end_test(Slot& slot, Seconds now) {
  Worker& worker = slot.front();
  if (worker.attempt.launch.collects()) {
    send_(msg::TestEnded{worker.attempt.attempt, worker.position, std::move(worker.result)});
  } else {
    send_(msg::Reported{worker.attempt.attempt, file_case(worker.attempt.launch.file),
                        std::move(worker.result)});
  }
  ++worker.position;
  begin_test(slot, now);
}

void ModelAgent::finish(Slot& slot, msg::Ending ending, Seconds now) {
  send_(msg::Finished{slot.front().attempt.attempt, ending});
  slot.pop_front();
  if (!slot.empty()) start(slot, now);
}

}  // namespace coord::schedule
