#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/fd.hpp"

namespace coord::wire {

/// Where the runs and agents of a cluster meet while a run with another key has the first port. It is in the
/// upper half of the range, which runs take last.
int spare_port(const std::string& public_key, int first_port);

/// How the runs of one cluster on one machine know of each other. They share a range of ports, and each
/// holds a name in the abstract socket namespace for every port on which it listens. Such a name has the
/// reach of a port, works between users, and goes with its process however that ends.
class PortClaims {
 public:
  static constexpr int range = 64;

  PortClaims(const std::string& public_key, int first_port);

  int last_port() const;
  /// False if another run has it.
  bool claim(int port);
  void release(int port) { held_.erase(port); }
  bool holds(int port) const { return held_.contains(port); }
  std::vector<int> held_by_others() const;

  /// Lets the runs of all clusters know that this one listens on the first port.
  void announce_first_port();
  bool first_port_is_foreign() const;
  /// The first port, or else the spare one.
  int meeting_port() const { return first_port_is_foreign() ? spare_port_ : first_port_; }

 private:
  std::string prefix_;
  int first_port_;
  int spare_port_;
  std::map<int, Fd> held_;
  Fd announcement_;
};

}  // namespace coord::wire
