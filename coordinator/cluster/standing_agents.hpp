#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/cluster/admission.hpp"
#include "coordinator/cluster/handovers.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::cluster {

/// A run's side of the queue for agents. It knows every agent that has found the run, whichever run that
/// serves, and decides how much the run wants each. It does no I/O and reads no clock.
class StandingAgents {
 public:
  StandingAgents(const Settings& settings, const Admission& admission, wire::LinkServer& link_server,
                 RunIo& io, Seconds now)
      : settings_(settings),
        admission_(admission),
        link_server_(link_server),
        io_(io),
        listening_since_(now),
        newest_at_(now) {}

  void on_seen(wire::AgentSeen seen, Seconds now);
  /// For any agent that is admitted, and for any member that is ready.
  void on_hello(NodeId node, const msg::Hello& hello, Seconds now);
  void on_ready(NodeId node, Seconds now);
  /// A member has left, so the next review is due at once.
  void on_left(Seconds now);

  /// Tells the link server which agents the run wants, and the user whom it waits for. The two are null while
  /// the run has none. All that follows answers as of the latest review.
  void review(const schedule::Scheduler* scheduler, const Handovers* handovers, Seconds now);
  Seconds wake_at() const { return wake_at_; }

  /// How many agents could serve the run, those that do included.
  int count() const { return count_; }
  /// How many that serve other runs have the same GPUs as a member. The plan is the same without them, so the
  /// run need not wait for them.
  int busy_like_members() const { return busy_like_members_; }
  /// Whether the run cannot start or end without an agent that will come in its turn.
  bool awaits_one() const { return awaits_one_; }
  /// Whether it needs one that it has seen, even if that is overdue.
  bool misses_one() const;
  /// Whether the run has listened long enough to know them all.
  bool all_have_asked(Seconds now) const;
  /// Of every agent that the run could have used, also of those that never got ready for it.
  std::vector<Offer> offers() const;
  /// Whom it waits for, or else nothing.
  const std::string& queue_text() const { return queue_text_; }
  /// "gpu1: it has...", for the latest agent that the run's options rule out.
  const std::string& last_refusal() const { return last_refusal_; }

  /// Whether another run has work for any member, or for this one.
  bool has_rivals() const { return has_rivals_; }
  bool is_wanted_elsewhere(NodeId node) const;
  /// Whether a run that goes before this one would take it.
  bool is_wanted_ahead(NodeId node) const;
  /// The members that want no more work.
  std::vector<NodeId> draining() const;

 private:
  struct Agent {
    msg::Hello hello;  ///< With only the GPUs that the run would use.
    wire::Presence presence;
    bool suits = false;
    Seconds first_seen_at{};
    Seconds seen_at = -never;
    std::optional<NodeId> node;  ///< What it was when it last joined.
    Seconds joined_at{};
    bool invited = false;
    int invitations_taken = 0;
    std::optional<Seconds> due_by;  ///< Set while it is awaited.
  };
  /// What changes the run's demands at once.
  struct Situation {
    std::size_t members = 0;
    bool has_room = false;
    bool started = false;
    bool running = false;

    bool operator==(const Situation&) const = default;
  };
  enum class Need { none, if_spare, has_work, awaited, awaited_even_if_full };

  void note_offer(const Offer& offer);
  bool is_member(const Agent& agent) const;
  bool could_serve(const std::string& id, const Agent& agent, Seconds now) const;
  bool serves_another(const Agent& agent) const;
  const wire::Claim* first_rival(NodeId node) const;
  std::vector<const Agent*> candidates(Seconds now) const;
  Need need_for(const Agent& agent, const schedule::Scheduler* scheduler, const Handovers* handovers,
                Seconds now) const;
  void announce(const std::string& id, Agent& agent, Need need, Seconds now);
  void describe_queue(Seconds now);

  const Settings& settings_;
  const Admission& admission_;
  wire::LinkServer& link_server_;
  RunIo& io_;
  Seconds listening_since_;
  Seconds newest_at_;  ///< When an agent last appeared.
  std::map<std::string, Agent> agents_;
  std::map<std::string, Offer> offers_;  ///< By name.
  std::set<std::string> draining_;
  std::set<std::string> refusals_;
  std::string last_refusal_;
  Seconds time_to_join_ = never;  ///< The least that an agent has taken to get ready.

  Situation reviewed_;
  Seconds review_at_ = -never;
  Seconds wake_at_ = never;
  int count_ = 0;
  int busy_like_members_ = 0;
  bool can_start_ = true;
  bool awaits_one_ = false;
  bool has_rivals_ = false;
  std::string queue_text_;
  std::string said_;
  Seconds say_at_ = never;
};

}  // namespace coord::cluster
