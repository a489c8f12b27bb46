#include "coordinator/schedule/adoption.hpp"

#include <algorithm>

namespace coord::schedule {

Adoption::Adoption(const RunRecord& run, Sink& sink, int repeat, Seconds now)
    : run_(run), sink_(sink), recorder_(run, sink, repeat) {
  std::vector<AttemptId> useless;
  for (const auto& [id, open] : run.open_attempts) {
    Attempt& attempt = open_.emplace(id, Open{restore_attempt(run, id)}).first->second.attempt;
    recorder_.restore_reports(attempt, now);
    if (attempt.is<role::RunTests>() && !attempt.gpu_retired) {
      awaited_.insert(attempt.place.node);
    } else {
      useless.push_back(id);
    }
  }
  for (const AttemptId id : useless) close(id, AttemptEnd::interrupted, {}, now);
}

Adoption::Open* Adoption::find(NodeId node, AttemptId id, Seconds now) {
  const auto found = open_.find(id);
  if (found == open_.end() || found->second.attempt.place.node != node) return nullptr;
  Attempt& attempt = found->second.attempt;
  if (!attempt.started()) {
    attempt.phase = phase::Starting{};
    sink_.emit(start_of(attempt, now));
  }
  return &found->second;
}

void Adoption::begin_node(NodeId node) {
  for (auto& [id, open] : open_) {
    if (open.attempt.place.node == node) open.reports_to_skip = run_.open_attempts.at(id).reports_heard;
  }
}

void Adoption::on_message(NodeId node, msg::ToCoordinator message, Seconds now) {
  std::visit(Overloaded{
                 [&](msg::Collected& m) {
                   Open* open = find(node, m.attempt, now);
                   if (open == nullptr) return;
                   open->attempt.phase = phase::OutsideTests{};
                   if (open->attempt.tests.empty()) recorder_.collect(open->attempt, std::move(m), now);
                 },
                 [&](msg::TestEnded& m) {
                   if (Open* open = find(node, m.attempt, now))
                     on_test_ended(open->attempt, std::move(m), now);
                 },
                 [&](msg::Reported& m) {
                   Open* open = find(node, m.attempt, now);
                   if (open == nullptr) return;
                   if (open->reports_to_skip == 0) return recorder_.report(open->attempt, std::move(m), now);
                   --open->reports_to_skip;
                 },
                 [&](msg::Warning& m) {
                   if (const Open* open = m.attempt ? find(node, *m.attempt, now) : nullptr)
                     sink_.emit(event::Warning{open->attempt.job, std::move(m.text)});
                 },
                 [&](msg::Finished& m) {
                   // One that was interrupted may never have started, and is closed with its node.
                   if (m.ending == msg::Ending::ran && find(node, m.attempt, now) != nullptr)
                     close(m.attempt, AttemptEnd::ran, std::move(m.usage), now);
                 },
                 [&](msg::DeviceHealth& m) {
                   if (m.health != msg::Health::ready) on_gpu_failed(node, m.device, now);
                 },
                 [&](msg::Unfit&) { end_node(node, now); },
                 [](auto&) {},
             },
             message);
  const auto cut =
      std::ranges::find_if(open_, [](const auto& open) { return !!open.second.attempt.cut_short; });
  if (cut != open_.end()) close(cut->first, AttemptEnd::interrupted, {}, now);
}

void Adoption::on_test_ended(Attempt& attempt, msg::TestEnded ended, Seconds now) {
  if (ended.position < attempt.done || ended.position >= attempt.tests.size()) return;
  // The journal has no results of a lead-in. Any other test that this passes over stays open, and runs again.
  attempt.done = ended.position;
  attempt.phase = phase::OutsideTests{};
  recorder_.test_ended(attempt, std::move(ended), EarlierTests::affordable, now);
}

/// What comes after such news may be the GPU's fault, so those tests run again.
void Adoption::on_gpu_failed(NodeId node, int device, Seconds now) {
  std::vector<AttemptId> there;
  for (const auto& [id, open] : open_) {
    if (open.attempt.place.resources().contains({node, device})) there.push_back(id);
  }
  for (const AttemptId id : there) close(id, AttemptEnd::interrupted, {}, now);
}

void Adoption::end_node(NodeId node, Seconds now) {
  std::vector<AttemptId> there;
  for (const auto& [id, open] : open_) {
    if (open.attempt.place.node == node) there.push_back(id);
  }
  for (const AttemptId id : there) close(id, AttemptEnd::interrupted, {}, now);
  awaited_.erase(node);
}

void Adoption::close(AttemptId id, AttemptEnd how, Usage usage, Seconds now) {
  Attempt attempt = std::move(open_.extract(id).mapped().attempt);
  // It may have named a tie to other files, which is not journaled. It has run no test, and starts again.
  if (run_.plan.jobs[attempt.job].launch.collects() && !attempt.collected() && attempt.tests.empty())
    how = AttemptEnd::interrupted;
  const bool nothing_left = recorder_.close(attempt, how, now).empty();
  // The record shows what is left of a collected job. Any other has only this to say that it is done.
  if (how == AttemptEnd::ran && nothing_left && attempt.purpose != Purpose::steal &&
      !run_.jobs[attempt.job].digest) {
    sink_.emit(event::JobEnded{attempt.job});
  }
  sink_.emit(event::AttemptEnded{id, now, std::move(usage), how != AttemptEnd::ran});
}

}  // namespace coord::schedule
