#pragma once

#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

namespace coord {

/// One shard's tests of a file that `--shard` has cut. Whether a test belongs to it depends on that test
/// alone, so shards need not agree on the rest of the list. Tied tests belong to the first piece.
struct Piece {
  static constexpr int scale = 1'000'000;

  std::string job;  ///< The same in all pieces of a job, and on every architecture.
  int number = 1;
  int count = 1;
  int share = scale;  ///< Of the file's time.
  Strings own;        ///< Ids of long tests or classes that it has.
  Strings others;     ///< Those that other pieces have.
  int from = 0;       ///< It has each other test whose hash, modulo `scale`, is in [from, to).
  int to = scale;
  bool by_class = false;  ///< The hash is that of the test's class.
  COORD_FIELDS(job, number, count, share, own, others, from, to, by_class)

  double fraction() const { return static_cast<double>(share) / scale; }
};

/// What a shard has found in a cut file, for `coord merge` to compare. A test is given as "classname::name",
/// with a star for what differs between processes, so several may look alike.
struct PieceView {
  Strings own;
  Strings others;      ///< It leaves these to other shards.
  bool whole = false;  ///< All are tied, and would be whatever their ids.
  COORD_FIELDS(own, others, whole)
};

}  // namespace coord
