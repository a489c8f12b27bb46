#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/wire/link_server.hpp"

namespace coord::cluster {

/// The standing agents for which the run has no room. One of them may be just what a job needs.
class SpareAgents {
 public:
  SpareAgents(wire::LinkServer& link_server, Seconds now)
      : link_server_(link_server), listening_since_(now) {}

  void note(const std::string& agent, Offer offer, Seconds now);
  /// For any agent that is admitted.
  void on_hello(const msg::Hello& hello);

  /// Lets the first agent in whose offer is `wanted`, unless one is on its way.
  void invite_one(const std::function<bool(const Offer&)>& wanted, Seconds now);
  bool awaits_one(Seconds now) const { return invited_ && now < invited_until_; }
  /// Whether the run has listened long enough to know them all.
  bool all_have_asked(Seconds now) const;
  bool empty() const { return spares_.empty(); }

 private:
  struct Spare {
    Offer offer;
    Seconds asked_at{};
    int invitations = 0;
  };

  wire::LinkServer& link_server_;
  Seconds listening_since_;
  std::map<std::string, Spare> spares_;
  std::optional<std::string> invited_;
  Seconds invited_until_{};
};

}  // namespace coord::cluster
