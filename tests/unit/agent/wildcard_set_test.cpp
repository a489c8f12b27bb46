#include "agent/runners/wildcard_set.hpp"

#include <set>

#include <gmock/gmock.h>

#include "common/base/glob.hpp"
#include "common/base/text.hpp"

namespace coord::runners {
namespace {

/// Every word of up to `length` of these letters.
Strings words_of(std::string_view letters, std::size_t length) {
  Strings words{""};
  for (std::size_t next = 0; words[next].size() < length; ++next) {
    for (const char letter : letters) words.push_back(words[next] + letter);
  }
  return words;
}

TEST(WildcardSet, FindsWhatTryingEachPatternFinds) {
  const Strings patterns = words_of("ab*", 5);
  const WildcardSet set({patterns.begin(), patterns.end()});
  for (const std::string& text : words_of("ab", 6)) {
    std::set<std::size_t> expected;
    for (std::size_t place = 0; place < patterns.size(); ++place) {
      if (wildcard_matches(patterns[place], text)) expected.insert(place);
    }
    const auto found = set.fitting(text);
    EXPECT_EQ(std::set(found.begin(), found.end()), expected) << text;
  }
}

}  // namespace
}  // namespace coord::runners
