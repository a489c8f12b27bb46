#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/fd.hpp"

namespace coord::wire {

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

 private:
  std::string prefix_;
  int first_port_;
  std::map<int, Fd> held_;
};

}  // namespace coord::wire
