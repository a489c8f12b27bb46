#include "agent/runners/wildcard_set.hpp"

#include <algorithm>
#include <tuple>

#include "common/base/glob.hpp"
#include "common/base/text.hpp"

namespace coord::runners {

WildcardSet::WildcardSet(std::vector<std::string_view> patterns) : patterns_(std::move(patterns)) {
  std::map<std::string, std::size_t> uses;
  for (const std::string_view pattern : patterns_) {
    for (const std::string& piece : split(pattern, '*')) ++uses[piece];
  }
  const auto rarity = [&](const std::string& piece) {
    return std::tuple(piece.empty(), uses.at(piece), -std::ssize(piece));
  };
  for (std::size_t place = 0; place < patterns_.size(); ++place) {
    const Strings pieces = split(patterns_[place], '*');
    node_for(pieces.empty() ? "" : std::ranges::min(pieces, {}, rarity)).places.push_back(place);
  }
}

WildcardSet::Node& WildcardSet::node_for(std::string_view piece) {
  std::size_t node = 0;
  for (const char letter : piece) {
    node = trie_[node].next.try_emplace(letter, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  return trie_[node];
}

std::vector<std::size_t> WildcardSet::fitting(std::string_view text) const {
  std::vector<std::size_t> places = trie_.front().places;
  for (std::string_view rest = text; trie_.size() > 1 && !rest.empty(); rest.remove_prefix(1)) {
    const Node* node = &trie_.front();
    for (const char letter : rest) {
      const auto next = node->next.find(letter);
      if (next == node->next.end()) break;
      node = &trie_[next->second];
      places.insert(places.end(), node->places.begin(), node->places.end());
    }
  }
  std::erase_if(places, [&](std::size_t place) { return !wildcard_matches(patterns_[place], text); });
  return places;
}

}  // namespace coord::runners
