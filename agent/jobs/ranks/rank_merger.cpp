#include "agent/jobs/ranks/rank_merger.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::jobs::ranks {
namespace {

namespace said = runners::event;

/// Where two ranks' collections part, as the end of a sentence. Nothing if they do not.
std::optional<std::string> difference_between(const said::Collected& one, const said::Collected& other) {
  const auto [first, second] =
      std::ranges::mismatch(one.cases, other.cases, {}, &TestCase::id, &TestCase::id);
  if (first == one.cases.end() && second == other.cases.end()) return std::nullopt;
  return fmt::format("one has {} where the other has {}", first == one.cases.end() ? "no test" : first->id,
                     second == other.cases.end() ? "none" : second->id);
}

}  // namespace

RankMerger::RankMerger(const msg::Assign& assign) : assign_(assign), nodes_(assign.node_count) {}

void RankMerger::on_news(int node, News news, Seconds now) try {
  if (auto* ended = std::get_if<news::Ended>(&news)) {
    const auto [end, is_new] = ends_.try_emplace(node, std::move(*ended));
    if (!is_new) return;
    for (const msg::Reported& reported : end->second.reports)
      add_report(fmt::format("node {} ({})", node, end->second.node), reported);
  }
  // What the ranks do once they are being stopped is about the signal, not about their tests.
  if (stopping_) return;
  if (auto* joined = std::get_if<news::Joined>(&news)) on_joined(node, std::move(*joined), now);
  if (const auto* line = std::get_if<news::Said>(&news))
    on_event(index_of(node, line->rank), runners::decode_event(line->line));
  if (const auto* left = std::get_if<news::Left>(&news)) {
    const std::size_t index = index_of(node, left->rank);
    if (!ranks_[index].ended_session) crashed_.push_back(index);
  }
} catch (const runners::LongId& error) {
  on_fault(error_result(error_type::collection, error.what()));
} catch (const Error& error) {
  on_fault(error_result(error_type::crash, fmt::format("a rank's worker went wrong: {}", error.what())));
}

std::size_t RankMerger::index_of(int node, std::uint32_t place) const {
  const auto found = std::ranges::find_if(
      ranks_, [&](const Rank& rank) { return rank.node == node && rank.place == place; });
  if (found == ranks_.end()) throw Error("it spoke before it had joined");
  return found - ranks_.begin();
}

void RankMerger::on_joined(int node, news::Joined joined, Seconds now) {
  if (list_is_fixed_) {
    return on_fault(error_result(error_type::crash,
                                 "the wrapper started a process after the tests had begun. Have it start all "
                                 "at once, with RANK and WORLD_SIZE set"));
  }
  const auto place = static_cast<std::uint32_t>(std::ranges::count(ranks_, node, &Rank::node));
  ranks_.push_back(
      {.node = node, .place = place, .name = std::move(joined.name), .identity = joined.identity});
  last_join_ = now;
}

void RankMerger::on_event(std::size_t index, runners::WorkerEvent event) {
  Rank& rank = ranks_[index];
  const auto say_once = [&](const std::string& text) {
    if (said_.insert(text).second) effects_.emplace_back(event);
  };
  std::visit(Overloaded{
                 [&](said::Collected& collected) { rank.collected = std::move(collected); },
                 [&](said::ListFixed& fixed) { rank.list_size = fixed.count; },
                 [&](said::TestBegan& began) {
                   if (!list_is_fixed_ || began.position != rank.tests_begun++)
                     throw Error("it began a test out of turn");
                   if (rank.tests_begun <= tests_begun_) return;
                   tests_begun_ = rank.tests_begun;
                   in_test_ = true;
                   // Another rank may owe what this one does not.
                   if (ranks_.size() > 1) began.await_teardown = await_teardown_;
                   effects_.emplace_back(runners::WorkerEvent(began));
                 },
                 [&](said::Failing& failing) { on_failure(index, failing.result); },
                 [&](said::SharedTeardown&) { rank.in_shared_teardown = !rank.failure; },
                 [&](said::TestEnded& ended) {
                   if (!in_test_ || ended.position + 1 != tests_begun_)
                     throw Error("it ended a test that was not running");
                   if (is_red(ended.result.outcome)) {
                     on_failure(index, ended.result);
                   } else {  // A plugin may have run it again.
                     rank.failure.reset();
                     std::erase(failed_, index);
                   }
                   rank.ended_test = std::move(ended);
                 },
                 [&](said::Reported& reported) {
                   rank.has_red_report = rank.has_red_report || is_red(reported.result.outcome);
                   add_report(rank.name,
                              {.test = std::move(reported.test), .result = std::move(reported.result)});
                 },
                 [&](said::SessionEnded& ended) {
                   rank.ended_session = true;
                   poisoned_ = poisoned_ || ended.poisoned;
                 },
                 [&](said::Warning& warning) { say_once(warning.text); },
                 [&](said::Refused& refused) { say_once(refused.reason); },
                 [&](said::Tied&) { say_once("Tied"); },
                 [](auto&) {},
             },
             event);
}

void RankMerger::on_failure(std::size_t index, const Result& result) {
  if (!in_test_ || ranks_[index].failure) return;
  ranks_[index].failure = result;
  failed_.push_back(index);
}

void RankMerger::add_report(const std::string& name, msg::Reported reported) {
  const auto [place, is_new] = report_places_.try_emplace(reported.test.id, reports_.size());
  if (is_new) reports_.push_back({.test = std::move(reported.test)});
  Report& report = reports_[place->second];
  report.results.push_back({name, std::move(reported.result)});
  if (report.earlier.empty()) report.earlier = std::move(reported.earlier);
}

void RankMerger::send_reports() {
  report_places_.clear();
  for (Rank& rank : ranks_) rank.has_red_report = false;
  for (Report& report : std::exchange(reports_, {})) {
    effects_.emplace_back(msg::Reported{assign_.attempt, std::move(report.test),
                                        worst_of(report.results, std::max(ranks_.size(), nodes_)),
                                        std::move(report.earlier)});
  }
}

void RankMerger::on_fault(Result error) {
  if (stopping_) return;
  fault_ = std::move(error);
  stop(fault_->type == error_type::timeout);
}

void RankMerger::stop(bool with_stacks) {
  stopping_ = true;
  deadline_ = never;
  effects_.emplace_back(Order(order::Stop{with_stacks}));
}

void RankMerger::on_time(Seconds now) {
  deadline_ = never;
  if (stopping_) return;
  list_is_fixed_ ? end_test() : fix_list(now);
  if (stopping_ || done()) return;
  trouble_since_ = has_parted() ? std::min(trouble_since_, now) : never;
  if (now >= trouble_since_ + grace) return stop(true);
  deadline_ = std::min(deadline_, trouble_since_ + grace);
}

bool RankMerger::has_all_stated_ranks() const {
  std::map<int, int> on_node;
  for (const Rank& rank : ranks_) ++on_node[rank.node];
  return on_node.size() == nodes_ && std::ranges::all_of(ranks_, [&](const Rank& rank) {
           const auto count = rank.identity.size_spans_nodes ? std::ssize(ranks_) : on_node[rank.node];
           return count >= rank.identity.size.value_or(0);
         });
}

void RankMerger::fix_list(Seconds now) {
  // One that ends its session without tests and without an error takes no part.
  const auto is_ready = [](const Rank& rank) {
    return rank.list_size || (rank.ended_session && !rank.has_red_report);
  };
  const auto first =
      std::ranges::find_if(ranks_, [](const Rank& rank) { return rank.list_size.has_value(); });
  if (first == ranks_.end() || !crashed_.empty() || !std::ranges::all_of(ranks_, is_ready) ||
      !has_all_stated_ranks()) {
    return;
  }
  const bool is_counted =
      std::ranges::all_of(ranks_, [](const Rank& rank) { return rank.identity.size.has_value(); });
  if (!is_counted && now < last_join_ + time_to_join) {
    deadline_ = last_join_ + time_to_join;
    return;
  }
  for (const Rank& rank : ranks_) {
    const auto difference =
        rank.list_size ? difference_between(first->collected, rank.collected) : std::nullopt;
    if (!difference) continue;
    return on_fault(error_result(
        error_type::collection,
        fmt::format("{} and {} collected different tests: {}. All ranks must have the same, in one order",
                    first->name, rank.name, *difference)));
  }
  list_is_fixed_ = true;
  send_reports();
  effects_.emplace_back(runners::WorkerEvent(first->collected));
  effects_.emplace_back(runners::WorkerEvent(said::ListFixed{*first->list_size}));
  effects_.emplace_back(Order(order::Proceed{}));
}

std::size_t RankMerger::testing_ranks() const {
  return std::ranges::count_if(ranks_, [](const Rank& rank) { return rank.list_size.has_value(); });
}

std::vector<RankResult> RankMerger::test_results() const {
  std::vector<RankResult> results;
  for (const std::size_t index : failed_) {
    const Rank& rank = ranks_[index];
    results.push_back({rank.name, rank.ended_test ? rank.ended_test->result : *rank.failure});
  }
  for (const Rank& rank : ranks_) {
    if (rank.ended_test && !rank.failure) results.push_back({rank.name, rank.ended_test->result});
  }
  return results;
}

void RankMerger::end_test() {
  const auto is_running = [](const Rank& rank) { return rank.list_size && !rank.ended_test; };
  if (!in_test_ || !crashed_.empty() || std::ranges::any_of(ranks_, is_running)) return;
  const std::vector<RankResult> results = test_results();
  if (!failed_.empty() && !are_alike(results)) return stop(false);

  said::TestEnded ended{.position = tests_begun_ - 1, .result = worst_of(results, results.size())};
  for (Rank& rank : ranks_) {
    if (rank.ended_test && rank.ended_test->earlier.size() > ended.earlier.size())
      ended.earlier = std::move(rank.ended_test->earlier);
    if (rank.ended_test)
      ended.await_teardown = std::max(ended.await_teardown, rank.ended_test->await_teardown);
    rank.ended_test.reset();
    rank.failure.reset();
    rank.in_shared_teardown = false;
  }
  await_teardown_ = ended.await_teardown;
  failed_.clear();
  in_test_ = false;
  send_reports();
  effects_.emplace_back(runners::WorkerEvent(std::move(ended)));
  effects_.emplace_back(Order(order::Proceed{}));
}

/// Whether some ranks may now wait for one that will never come.
bool RankMerger::has_parted() const {
  if (!crashed_.empty()) return true;
  std::vector<RankResult> failures;
  failures.reserve(failed_.size());
  for (const std::size_t index : failed_) failures.push_back({.result = *ranks_[index].failure});
  if (!failures.empty() && (failures.size() < testing_ranks() || !are_alike(failures))) return true;

  const bool some_go_on = !std::ranges::all_of(ranks_, &Rank::ended_session) || !has_all_stated_ranks();
  const auto has_given_up = [&](const Rank& rank) {
    return rank.ended_session &&
           ((rank.has_red_report && some_go_on) || (rank.list_size && rank.tests_begun < tests_begun_));
  };
  const auto has_ended_badly = [&](const auto& entry) {
    const auto& [node, end] = entry;
    const auto is_red_report = [](const msg::Reported& each) { return is_red(each.result.outcome); };
    if (!assign_.launch.collects() || !end.reports.empty())
      return std::ranges::any_of(end.reports, is_red_report);
    return end.status != 0 || end.ranks.empty();
  };
  return std::ranges::any_of(ranks_, has_given_up) || std::ranges::any_of(ends_, has_ended_badly);
}

}  // namespace coord::jobs::ranks
