#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/model/job.hpp"
#include "coordinator/schedule/node_slots.hpp"
#include "coordinator/schedule/run_locks.hpp"

namespace coord::schedule {

/// The nodes that could run a job with `nodes` together.
struct Team {
  Needs needs;  ///< The job's, narrowed to one kind of GPU.
  std::vector<NodeId> nodes;
};

/// The cluster's nodes: where a job fits, and which are reserved. `Needs` must not be `GpuCount::automatic`
/// here.
class Pool {
 public:
  void add(NodeId node, const Offer& offer, const Facts& facts);
  /// The node is remembered for `could_fit_later`, until one of its name is added.
  void remove(NodeId node);
  /// The same for a node that was not lost, and so still counts in `explain_misfit`.
  void let_go(NodeId node);
  /// When the node's allocation ends.
  void set_end(NodeId node, Seconds at) { nodes_.at(node).ends_at = at; }
  Seconds end_of(NodeId node) const { return nodes_.at(node).ends_at; }
  /// Of the present nodes that suit. `-never` if there is none.
  Seconds latest_end(const Needs& needs) const;
  std::vector<NodeId> present_nodes() const;
  /// Whether the job could run on the node, present or not, once that is free and its devices are back.
  bool suits(NodeId node, const Needs& needs, const Resources& avoid = {}) const;
  void set_state(Resource resource, DeviceState state);
  DeviceState state(Resource resource) const;
  /// A device that is being reset takes no work, but is expected back in a moment, so jobs wait for it.
  void set_resetting(Resource resource, bool resetting);
  /// Takes a slot out of service for good.
  void retire_slot(NodeId node, int slot);

  /// `change` is 1 as a worker on a shared GPU begins to import and collect, and -1 once it has done that.
  void count_starting(NodeId node, int change);
  /// Holds only where the node packs its GPUs.
  void limit_workers(Resource resource, int most);

  /// A free place on a node that stays `until` then. It is on none of `avoid`, unless the job could run
  /// nowhere else.
  std::optional<Place> find(const Needs& needs, const Resources& avoid = {}, Seconds until = -never) const;
  void take(const Place& place, const Needs& needs);
  void give_back(const Place& place, const Needs& needs);

  /// Keeps other jobs off one machine that could take this one, until `cancel_reservation`. Prefers `before`.
  std::optional<NodeId> reserve(const Needs& needs, const Resources& avoid, std::optional<NodeId> before,
                                Seconds until = -never);
  /// The same for one shared GPU, which lighter jobs would otherwise keep too full. Only the first call
  /// counts.
  void reserve_gpu(const Needs& needs, const Resources& avoid);
  void cancel_reservation();
  /// Whether a job may follow the one that holds this place.
  bool may_keep(const Place& place) const;

  /// Whether the job could run, away from `avoid`, once the running jobs have ended.
  bool could_fit(const Needs& needs, const Resources& avoid = {}, Seconds until = -never) const;
  /// The nodes on which it could.
  std::vector<NodeId> nodes_for(const Needs& needs) const;
  /// Whether it could once a lost node or an occupied device is back.
  bool could_fit_later(const Needs& needs) const;
  /// The same without the lost nodes.
  bool could_fit_present_nodes(const Needs& needs) const;
  /// Why it fits nowhere, and what to do.
  std::string explain_misfit(const Needs& needs) const;

  bool has_free_slot() const { return !with_free_gpu_.empty() || !with_free_cpu_.empty(); }
  bool shares_gpus() const { return !sharing_nodes_.empty(); }
  /// Grows whenever a job that fitted nowhere may have come to fit.
  std::uint64_t changes() const { return changes_; }
  /// How many such jobs could run at once.
  int capacity(const Needs& needs) const;

  // For jobs with `nodes`, which `find` and `reserve` do not serve. In pool_teams.cpp.
  /// A quick test, which any job that could start now passes.
  bool has_enough_open_nodes(const Needs& needs) const;
  /// Those that are large enough.
  std::vector<Team> teams(const Needs& needs, const Resources& avoid) const;
  std::optional<Lease> free_lease(NodeId id, const Needs& needs, const Resources& avoid) const;
  /// Keeps jobs off the slots that this one could use there, until `open_all`.
  void close(NodeId node, const Needs& needs);
  void open_all() { closed_.clear(); }

 private:
  struct Node {
    NodeSlots slots;
    Seconds ends_at = never;
    bool present = true;
    bool was_let_go = false;
    bool came_back = false;  ///< As another node.
  };
  enum class Closed { cpus, gpus, whole };
  struct Reservation {
    NodeId node = 0;
    bool whole_node = false;
  };

  /// As `NodeSlots::candidates`, but none on a node that is gone or that the job is kept from.
  DeviceGroups candidates(NodeId id, const Needs& needs, const Resources& avoid, Horizon horizon) const;
  void hold(const Place& place, const Needs& needs, int change);
  void refresh(NodeId id);
  /// By vendor and architecture.
  using NodesByKind = std::map<std::pair<std::string_view, std::string_view>, std::vector<NodeId>>;
  NodesByKind nodes_by_kind(const Needs& needs, const Resources& avoid, Horizon horizon) const;
  bool has_team(const Needs& needs, const Resources& avoid, Horizon horizon, bool must_be_present) const;
  bool is_closed(NodeId node, const Needs& needs) const;
  /// Nothing if no node at all could take the job.
  std::optional<std::string> explain_small_team(const Needs& needs) const;

  std::map<NodeId, Node> nodes_;
  std::map<NodeId, Closed> closed_;
  RunLocks run_locks_;
  std::set<NodeId> with_free_gpu_;
  std::set<NodeId> with_free_cpu_;
  NodeId last_taken_ = ~NodeId{0};  ///< The search starts after it, which spreads work over the nodes.
  std::optional<Reservation> reserved_;
  std::optional<Resource> reserved_gpu_;
  std::set<NodeId> sharing_nodes_;  ///< Those with several slots on a GPU, present or not.
  std::uint64_t changes_ = 0;
};

}  // namespace coord::schedule
