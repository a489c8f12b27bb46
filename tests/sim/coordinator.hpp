#pragma once

#include <optional>
#include <set>
#include <vector>

#include "coordinator/cluster/run_controller.hpp"
#include "tests/sim/network.hpp"

namespace coord::sim {

enum class Bug {
  none,
  forgets_settled_tests,  ///< A resumed run does not see the last results in its journal.
  forgets_priority,       ///< A run enters the queue for standing agents without it.
};

/// One life of the coordinator's process. Only the journal outlives it.
class Coordinator : private cluster::RunIo {
 public:
  Coordinator(const Story& story, std::vector<Event>& journal, Bug bug, Seconds now);

  void receive(Datagram datagram, Seconds now);
  void advance(Seconds now);
  /// Journals the events so far. A kill may cut that short after any of them.
  void record(std::optional<std::size_t> at_most = std::nullopt);
  void answer(Network& network, Seconds now);

  Seconds wake_at(Seconds now) const { return std::min(controller_->wake_at(now), link_server_->wake_at()); }
  /// The machines that it has given back, and not asked for again.
  const std::set<std::string>& given_back() const { return given_back_; }
  wire::LinkServer& link_server() { return *link_server_; }
  bool ended() const { return controller_->ended(); }

 private:
  void emit(Event event) override;
  void store(const msg::Output& /*output*/) override {}
  void store(const msg::FilePiece& /*piece*/) override {}
  void say(const std::string& /*line*/) override {}
  Plan plan(const Strings& /*listed_files*/) override { return story_.plan; }
  std::vector<Estimate> estimate(const Plan& /*plan*/) override { return story_.estimates; }
  double speed_of(const std::string& /*node*/) override { return 1; }
  schedule::Tenure tenure_of(const std::string& /*node*/) override { return {story_.allocation, true}; }
  void give_back(const std::string& node) override;
  void replace(const std::string& node) override { given_back_.erase(node); }
  msg::Verify files_to_verify(const Plan& /*plan*/) override { return {}; }

  const Story& story_;
  std::vector<Event>& journal_;
  std::vector<Event> unrecorded_;
  std::set<std::string> given_back_;
  RunRecord run_;
  std::optional<wire::LinkServer> link_server_;
  std::optional<cluster::RunController> controller_;
};

}  // namespace coord::sim
