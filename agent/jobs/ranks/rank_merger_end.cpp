#include <algorithm>

#include <fmt/format.h>

#include "agent/jobs/ranks/rank_merger.hpp"
#include "common/base/child.hpp"

namespace coord::jobs::ranks {

std::optional<Result> RankMerger::conclude(std::string_view when) {
  std::optional<Result> error = last_error(when);
  if (error) add_evidence(*error);
  // What the others have passed is not known to pass on a rank that did not get that far.
  if (assign_.launch.collects() && (error || stopping_)) {
    std::erase_if(reports_, [&](const Report& report) {
      return !report.is_red() &&
             (report.results.size() < ranks_.size() || report.test.id == assign_.launch.file);
    });
  }
  send_reports();
  return error ? std::optional(bounded(std::move(*error))) : std::nullopt;
}

std::optional<Result> RankMerger::last_error(std::string_view when) const {
  if (fault_) {
    Result fault = *fault_;
    Strings running;
    for (const Rank& rank : ranks_) {
      const bool waits = rank.ended_test || (rank.list_size && !list_is_fixed_);
      if (!waits) running.push_back(rank.name);
    }
    if (fault.type != error_type::timeout) return fault;
    if (!has_all_stated_ranks()) {
      fault.message += fmt::format(": only {} had started", counted(ranks_.size(), "rank"));
    } else if (ranks_.size() > 1 && !running.empty()) {
      fault.message += ", on " + join(running, ", ");
    }
    return fault;
  }
  if (!crashed_.empty()) return crash(when);
  if (!failed_.empty()) {
    Result failure = worst_of(test_results(), testing_ranks());
    if (ranks_[failed_.front()].in_shared_teardown)
      failure.rerun = std::max(failure.rerun, Rerun::behind_earlier);
    return failure;
  }
  if (!assign_.launch.collects() || (!in_test_ && std::ranges::any_of(reports_, &Report::is_red)))
    return std::nullopt;
  if (auto error = wrapper_error(when)) return error;
  if (!has_all_stated_ranks()) {
    return error_result(error_type::crash,
                        fmt::format("only {} started, though the wrapper told of more. All must be on the "
                                    "agent's own machine; for several machines, use `nodes`",
                                    counted(ranks_.size(), "rank")));
  }
  if (!in_test_) return std::nullopt;
  const auto early = std::ranges::find_if(
      ranks_, [&](const Rank& rank) { return rank.list_size && rank.ended_session && !rank.ended_test; });
  return error_result(error_type::crash, fmt::format("{} ended its session while the others went on",
                                                     early == ranks_.end() ? "a rank" : early->name));
}

Result RankMerger::crash(std::string_view when) const {
  // A launcher kills the others at once, so the first to be missed need not be the first that died.
  const auto told = std::ranges::find_if(
      crashed_, [&](std::size_t index) { return !evidence_of(ranks_[index]).stacks.empty(); });
  const Rank& rank = ranks_[told != crashed_.end() ? *told : crashed_.front()];
  std::string message = fmt::format("{} died {}", ranks_.size() > 1 ? rank.name : "the worker", when);
  if (told != crashed_.end()) {
    message += fmt::format(" ({})", first_line(trim(evidence_of(rank).stacks)));
  } else if (crashed_.size() > 1) {
    message += ", and " + (crashed_.size() == 2 ? ranks_[crashed_.back()].name : "other ranks") + " with it";
  }
  if (const auto status = ends_.at(rank.node).status)
    message += fmt::format("; {} {}", wrapper_on(rank.node), ExitStatus{*status}.describe());
  Result result = error_result(error_type::crash, std::move(message));
  if (rank.in_shared_teardown) result.rerun = Rerun::behind_earlier;
  return result;
}

std::optional<Result> RankMerger::wrapper_error(std::string_view when) const {
  for (const auto& [node, end] : ends_) {
    if (!end.status) continue;
    const ExitStatus status{*end.status};
    const std::string how = wrapper_on(node) + " " + status.describe();
    if (end.ranks.empty()) {
      return error_result(error_type::crash,
                          how +
                              " and no worker was heard from. It must run the words that follow it, where "
                              "the agent's temporary folder can be reached");
    }
    // A broken GPU context often takes the exit down too. That is the same fault, and it has been reported.
    if (!status.ok() && !poisoned_)
      return error_result(error_type::exit, fmt::format("{} {}", how, in_test_ ? when : "at exit"));
  }
  return std::nullopt;
}

std::string RankMerger::wrapper_on(int node) const {
  const std::string what = assign_.launch.wrapper.empty() ? "the process" : "the wrapper";
  return nodes_ > 1 ? fmt::format("{} on {}", what, ends_.at(node).node) : what;
}

const RankEvidence& RankMerger::evidence_of(const Rank& rank) const {
  static const RankEvidence none;
  const std::vector<RankEvidence>& evidence = ends_.at(rank.node).ranks;
  return rank.place < evidence.size() ? evidence[rank.place] : none;
}

void RankMerger::add_evidence(Result& result) const {
  const bool is_failure = !fault_ && crashed_.empty() && !failed_.empty();
  if (!is_failure) {
    for (const auto& [name, own] : test_results()) {
      if (is_red(own.outcome))
        add_section(result.text, name + " failed", own.text.empty() ? own.message : own.text);
      add_section(result.out, name, own.out);
      add_section(result.err, name, own.err);
    }
  }
  for (const Rank& rank : ranks_) {
    const RankEvidence& evidence = evidence_of(rank);
    if (!is_failure || !rank.ended_test)
      add_section(result.text, "the stacks of " + rank.name, evidence.stacks);
    if (rank.ended_test) continue;
    if (fault_ && rank.in_shared_teardown) result.rerun = Rerun::behind_earlier;
    add_section(result.out, rank.name, evidence.out);
    add_section(result.err, rank.name, evidence.err);
  }
  if (is_failure) return;
  for (const auto& [node, end] : ends_) add_section(result.out, wrapper_on(node), end.output);
}

}  // namespace coord::jobs::ranks
