// What a `LiveRun` does for its controller.
#include <algorithm>

#include "coordinator/cli/live_run.hpp"
#include "coordinator/suite/config/config.hpp"

namespace coord::commands {

using event::Stop;

/// Agents with a checkout of their own watch that, and leave the run when it changes.
void LiveRun::judge_edits(event::RunEnded& ended) {
  if (!folder_ || !agents_use_this_folder() || settings_.copy) return;
  const auto file = code_.note_edits(folder_->path());
  if (!file || ended.stop != Stop::finished) return;
  ended.stop = Stop::incomplete;
  ended.reason = *file +
                 " changed during the run, so its results may come from two versions of the code. "
                 "Run it again; --sync runs on a copy. If tests write that file, add it to .gitignore";
}

void LiveRun::recall_pasts() {
  if (settings_.plan_only) return;
  try_to([&] {
    for (event::PastRecalled& recalled : planner_.history().recall(run_)) emit(std::move(recalled));
  });
}

void LiveRun::journal(const Event& event) {
  if (!journal_) return;
  const auto* joined = std::get_if<event::NodeJoined>(&event);
  if (joined == nullptr) return journal_->append(event);
  event::NodeJoined stored = *joined;
  stored.facts = storable(std::move(stored.facts), planner_.suite().config().env_patterns);
  journal_->append(stored);
}

void LiveRun::learn_secrets(const Facts& facts) {
  for (const std::string& name : planner_.suite().config().variables_used) {
    if (facts.env.contains(name)) secrets_.add(name, facts.env.at(name));
  }
  secrets_.add_inherited(facts);
}

void LiveRun::emit(Event event) {
  if (auto* joined = std::get_if<event::NodeJoined>(&event)) {
    learn_secrets(joined->facts);
    if (const auto grant = agents_->launcher().grant_of(joined->offer.name))
      joined->held_since = std::min(grant->since - origin_, joined->at);
  }
  if (const auto* ended = std::get_if<event::AttemptEnded>(&event)) {
    for (const std::string& source : secrets_.held_sources(ended->attempt))
      write_output({ended->attempt, secrets_.end_output(ended->attempt, source), source});
  }
  if (auto* ended = std::get_if<event::RunEnded>(&event)) {
    judge_edits(*ended);
    recall_pasts();
  }
  hide_secrets(secrets_, event);
  journal(event);
  if (live_results_) live_results_->note(event);
  if (!settings_.plan_only) console_.show(run_, event);
  if (const std::string line = baseline_watch_.on_event(run_, event); !line.empty()) say(line);
  if (const auto* warning = settings_.plan_only ? std::get_if<event::Warning>(&event) : nullptr) {
    fmt::print(stderr, "warning: {}\n", printable(warning->text));
  }
  run_.apply(std::move(event));
}

void LiveRun::store(const msg::Output& output) {
  write_output(
      {output.attempt, secrets_.hide_in_output(output.attempt, output.bytes, output.source), output.source});
}

void LiveRun::write_output(const msg::Output& output) {
  if (output.bytes.empty()) return;
  console_.show_output(run_, output.attempt, output.bytes);
  files_failed_ = files_failed_ || !try_to([&] { files_->append(run_, output); });
}

void LiveRun::store(const msg::FilePiece& piece) {
  try_to([&] { files_->store(run_, piece); });
}

void LiveRun::say(const std::string& line) { console_.say(line); }

Plan LiveRun::plan(const Strings& listed_files) {
  listed_files_ = listed_files;
  suite::Planning planning = planner_.plan(run_, listed_files);
  for (std::string& warning : planning.warnings) emit(event::Warning{.text = std::move(warning)});
  if (folder_) try_to([&] { code_.save(folder_->path(), planning.plan); });
  return std::move(planning.plan);
}

schedule::Tenure LiveRun::tenure_of(const std::string& node) {
  const auto grant = agents_->launcher().grant_of(node);
  return {grant ? grant->until - monotonic_now() : never, agents_->launcher().is_elastic()};
}

void LiveRun::give_back(const std::string& node) {
  say(fmt::format("Gave back {}, which the remaining work cannot use.", node));
  agents_->launcher().on_given_back(node);
}

std::optional<Fingerprint> LiveRun::fingerprint() {
  if (agents_use_this_folder() || settings_.copy) return std::nullopt;
  return code_.fingerprint();
}

msg::Verify LiveRun::files_to_verify(const Plan& plan) {
  return agents_use_this_folder() ? msg::Verify{} : msg::Verify{.files = code_.other_job_files(plan)};
}

}  // namespace coord::commands
