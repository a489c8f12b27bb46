#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "common/model/piece.hpp"

namespace coord::suite {

/// Deals a file's time out to shards. A test that history knows to be long is placed by its id. The others
/// are placed by a hash, so they count as time that can be divided anywhere.
class FileCutter {
 public:
  /// With `by_class`, classes stand in for tests.
  FileCutter(const Estimate& estimate, bool by_class, Seconds long_from);

  Seconds left() const;
  Seconds longest_test() const;
  bool is_dealt() const { return long_tests_.empty() && other_time_ <= Seconds(0); }

  /// Gives the shard about so much, and at least one test. Returns how much it was.
  Seconds deal(int shard, Seconds wanted);
  /// By shard.
  std::map<int, Piece> pieces() const;

 private:
  struct Dealt {
    Strings long_tests;
    Seconds other_time{};
    Seconds time{};
  };

  bool by_class_;
  std::map<std::string, Seconds> long_tests_;  ///< Those that are left. In this order, classes stay together.
  Seconds other_time_;
  std::map<int, Dealt> dealt_;
};

}  // namespace coord::suite
