#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

namespace coord::runners {

/// Finds the patterns that fit a text without trying each of thousands. A pattern is filed under the rarest
/// of its pieces between stars, and is tried only on texts that hold that piece.
class WildcardSet {
 public:
  /// They are for `wildcard_matches`, and must outlive the set.
  explicit WildcardSet(std::vector<std::string_view> patterns = {});

  /// Their places. One may come more than once.
  std::vector<std::size_t> fitting(std::string_view text) const;

 private:
  struct Node {
    std::map<char, std::size_t> next;
    std::vector<std::size_t> places;
  };

  Node& node_for(std::string_view piece);

  std::vector<std::string_view> patterns_;
  std::vector<Node> trie_{1};
};

}  // namespace coord::runners
