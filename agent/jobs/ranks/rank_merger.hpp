#pragma once

#include <map>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "agent/jobs/ranks/rank_protocol.hpp"
#include "agent/jobs/ranks/rank_results.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::jobs::ranks {

/// An event for the `AttemptState`, a case for the coordinator, or an order for every node.
using MergerEffect = std::variant<runners::WorkerEvent, msg::Reported, Order>;

/// Makes one worker of all the ranks of an attempt, on however many nodes. It does no I/O and reads no clock.
///
/// The ranks run one test at a time. Once they come to different ends, their collectives no longer match, so
/// the group is stopped. Whatever it gives out has had a word from every node since: a rank that fails
/// because another machine has vanished never fails its test.
class RankMerger {
 public:
  /// How long the others get to end by themselves, once a rank has failed or is gone.
  static constexpr Seconds grace{3};
  /// How long further ranks are waited for, under a wrapper that does not tell their number.
  static constexpr Seconds time_to_join{1};

  explicit RankMerger(const msg::Assign& assign);

  void on_news(int node, News news, Seconds now);
  /// Stops the group, whose last result is this error.
  void on_fault(Result error);
  /// Call it after the news that has arrived, and no later than `deadline()`.
  void on_time(Seconds now);

  Seconds deadline() const { return deadline_; }
  /// Whether something has gone wrong, so that the attempt's time limits no longer matter.
  bool in_trouble() const { return stopping_ || trouble_since_ != never; }
  /// Whether every node has ended.
  bool done() const { return ends_.size() == nodes_; }
  /// Once it is done: gives out the last reports, and returns the error of the running test or of the file,
  /// if there is one. `when` is such as "during the test".
  std::optional<Result> conclude(std::string_view when);

  std::vector<MergerEffect> take_effects() { return std::exchange(effects_, {}); }

 private:
  struct Rank {
    int node = 0;
    std::uint32_t place = 0;  ///< On its node.
    std::string name;
    RankIdentity identity;
    runners::event::Collected collected;
    std::optional<std::uint32_t> list_size;
    std::uint32_t tests_begun = 0;
    std::optional<Result> failure;  ///< The running test's first.
    std::optional<runners::event::TestEnded> ended_test;
    bool in_shared_teardown = false;
    bool has_red_report = false;  ///< Among those not yet sent.
    bool ended_session = false;
  };
  struct Report {
    TestCase test;
    std::vector<RankResult> results;
    std::vector<Result> earlier;

    bool is_red() const { return coord::is_red(worst_of(results, 1).outcome); }
  };

  std::size_t index_of(int node, std::uint32_t place) const;
  void on_joined(int node, news::Joined joined, Seconds now);
  void on_event(std::size_t index, runners::WorkerEvent event);
  void on_failure(std::size_t index, const Result& result);
  void add_report(const std::string& name, msg::Reported reported);
  void send_reports();
  void stop(bool with_stacks);

  bool has_all_stated_ranks() const;
  void fix_list(Seconds now);
  void end_test();
  bool has_parted() const;
  std::size_t testing_ranks() const;
  /// The running test's, with the failures in the order in which they came.
  std::vector<RankResult> test_results() const;

  // How a group has ended, in rank_merger_end.cpp.
  std::optional<Result> last_error(std::string_view when) const;
  Result crash(std::string_view when) const;
  std::optional<Result> wrapper_error(std::string_view when) const;
  std::string wrapper_on(int node) const;
  const RankEvidence& evidence_of(const Rank& rank) const;
  void add_evidence(Result& result) const;

  const msg::Assign& assign_;
  std::size_t nodes_;
  std::vector<Rank> ranks_;
  std::map<int, news::Ended> ends_;
  Seconds last_join_{};
  bool list_is_fixed_ = false;
  std::uint32_t tests_begun_ = 0;
  std::uint32_t await_teardown_ = 0;  ///< After the last test, on any rank.
  bool in_test_ = false;
  std::vector<std::size_t> failed_;   ///< In the running test, in order.
  std::vector<std::size_t> crashed_;  ///< In order.
  std::vector<Report> reports_;       ///< Not yet sent.
  std::map<std::string, std::size_t> report_places_;
  std::set<std::string> said_;  ///< What all ranks say alike is passed on once.
  bool poisoned_ = false;
  Seconds trouble_since_ = never;
  Seconds deadline_ = never;
  bool stopping_ = false;
  std::optional<Result> fault_;
  std::vector<MergerEffect> effects_;
};

}  // namespace coord::jobs::ranks
