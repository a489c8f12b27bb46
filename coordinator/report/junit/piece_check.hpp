#pragma once

#include <map>
#include <set>
#include <string>

#include "common/junit/reader.hpp"
#include "common/model/piece.hpp"

namespace coord::report {

inline constexpr const char* piece_property = "coord.piece";

/// The properties by which a suite says what its shard has found in a cut file.
std::vector<Property> piece_properties(const Piece& piece, const PieceView& view);
/// In their place, if the shard has skipped the whole file.
Property skipped_piece_property(const Piece& piece);

/// Finds the tests of cut files that did not run in exactly one shard. No shard can tell by itself that it
/// is the only one to have a test.
class PieceCheck {
 public:
  void add(const junit::Report& report, const std::string& file);

  /// A line for each unreadable report, and for each file with tests that are in several shards.
  Strings problems() const;
  /// For each file with tests that ran in no shard, a suite with a case for each of them: a skip if it
  /// fell to a shard that skipped the whole file, and otherwise an error.
  std::vector<junit::Suite> lost_tests() const;

 private:
  /// Of the tests that have one name.
  struct Count {
    int own = 0;
    int collected = 0;
  };
  using Counts = std::map<std::string, Count>;
  struct CutFile {
    std::string label;
    std::map<std::string, Counts> pieces;  ///< By number.
    std::set<std::string> skipped_pieces;
    std::size_t piece_count = 0;

    bool fell_to_skipped_piece(const std::string& name, int collected) const;
    /// `own` is the sum over the pieces, and `collected` the most that one has found.
    Counts total() const;
  };

  std::map<std::string, CutFile> files_;  ///< By `Piece::job`.
  Strings unreadable_;
};

}  // namespace coord::report
