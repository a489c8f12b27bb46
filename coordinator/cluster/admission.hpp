#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/tree/sender.hpp"
#include "common/wire/link_server.hpp"
#include "coordinator/cluster/run_io.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::cluster {

/// Whether an agent can have such slots and devices.
bool is_sound(const Offer& offer);

/// Takes each agent from its greeting to where it can be given work: a copy of the suite, preparation and
/// checks, the comparison of checkouts, and the listing of files.
class Admission {
 public:
  enum class Stage { greeted, copying, preparing, comparing, prepared, verifying, fit, working };

  struct Member {
    msg::Hello hello;  ///< With the offer of `gpus`.
    NarrowedOffer gpus;
    /// The members of its name that have not shown since it came that they are alive. It may be the restart
    /// of one, so it waits, and never counts beside it.
    std::set<NodeId> namesakes;
    std::string wanted_name;
    Stage stage = Stage::greeted;
    std::optional<tree::Sender> sender;
    bool has_copy = false;
    Facts facts;  ///< Until it has joined.
    Seconds ready_at{};
    std::vector<msg::ToCoordinator> aside;
  };

  Admission(const Settings& settings, const RunRecord& run, wire::LinkServer& link_server, RunIo& host);

  /// These throw an `Error` for a message out of turn or an offer that cannot be.
  void on_hello(NodeId node, msg::Hello hello);
  void on_pong(NodeId node, const msg::Pong& pong);
  void on_want(NodeId node, const msg::Want& want);
  void on_ready(NodeId node, Facts facts, Seconds now);
  void on_listed(NodeId node, Strings files);
  void on_verified(NodeId node, const msg::Verified& answer);

  /// Keeps news of a member's devices until it works, and the scheduler can be told.
  void put_aside(NodeId node, msg::ToCoordinator message);
  std::vector<msg::ToCoordinator> take_aside(NodeId node) {
    return std::exchange(members_.at(node).aside, {});
  }

  void remove(NodeId node);

  /// Sends each member what it is due. Returns those that turn out unable to serve, and why.
  std::vector<std::pair<NodeId, msg::Unfit>> advance();
  /// Marks the members that are fit as working, and returns them.
  std::vector<NodeId> take_fit();

  const std::map<NodeId, Member>& members() const { return members_; }
  /// How many have reached this stage.
  int count(Stage stage) const;
  /// Whether a member that is not working yet has GPUs.
  bool expects_gpus() const;
  /// The suite's files, once that is settled.
  const std::optional<Strings>& listing() const { return listing_; }

 private:
  Member& member_at(NodeId node, Stage stage);
  std::optional<msg::Unfit> advance(NodeId node, Member& member);
  void give_name(Member& member);
  void copy(NodeId node, Member& member);
  void begin(NodeId node, Member& member);
  void join(NodeId node, Member& member);
  void warm_up(NodeId node, const NarrowedOffer& gpus);
  std::optional<msg::Unfit> verify(NodeId node, Member& member);

  const Settings& settings_;
  const RunRecord& run_;
  wire::LinkServer& link_server_;
  RunIo& io_;
  std::map<NodeId, Member> members_;
  std::set<NodeId> newcomers_;  ///< Those that are not working yet.
  std::set<std::string> names_;
  bool run_is_prepared_;  ///< The steps that are run once for all are done.
  std::optional<NodeId> preparer_;
  std::optional<NodeId> lister_;
  std::optional<Strings> listing_;
  std::optional<msg::Verify> verification_;  ///< Without files if there is nothing to compare.
};

}  // namespace coord::cluster
