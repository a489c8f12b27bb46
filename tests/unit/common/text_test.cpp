#include "common/base/text.hpp"

#include <gtest/gtest.h>

#include "common/base/child.hpp"
#include "common/base/glob.hpp"
#include "common/base/time.hpp"

namespace coord {
namespace {

using namespace std::string_literals;

TEST(Text, LinesEndAtEitherKindOfBreak) {
  EXPECT_EQ(split_lines("a\r\n\nb\n"), (Strings{"a", "", "b"}));
  EXPECT_EQ(split_lines(""), Strings{});
}

TEST(Text, BrokenUtf8IsReplacedByteByByte) {
  EXPECT_EQ(valid_utf8("gr\xC3\xB6\xC3\x9F"
                       "e \xF0\x9F\x98\x80"),
            "größe 😀");
  EXPECT_EQ(valid_utf8("a\xFF\xC3"), "a��");
  EXPECT_EQ(valid_utf8("\xC0\x80"), "��");       // Overlong.
  EXPECT_EQ(valid_utf8("\xED\xA0\x80"), "���");  // A surrogate.
}

TEST(Text, ControlCharactersCannotReachATerminal) {
  EXPECT_EQ(printable("\x1b[2J\a\r\xC2\x9B|\t\r\n"), "\\x1b[2J\\x07\\x0d\\x9b|\t\n");
}

TEST(Text, JsonStringsEscapeWhatTheyMust) { EXPECT_EQ(json_quote("a\"\\\n\0é"s), R"("a\"\\\n\u0000é")"); }

TEST(Text, AShellReadsQuotedWordsBack) {
  for (const std::string word : {"plain", "", "it's [a b] \"$HOME\" `id`;*", "tab\tline\n\x1b", "größe"}) {
    EXPECT_EQ(capture({.command = {"bash", "-c", "printf %s " + shell_quote(word)}}).out, word);
  }
}

TEST(Text, ALongTextKeepsItsHeadAndTail) {
  EXPECT_EQ(head_and_tail("0123456789", 4), "01\n[... 6 B cut ...]\n89");
  EXPECT_EQ(head_and_tail("0123", 4), "0123");
}

TEST(Text, TheNearestWordIsFound) {
  EXPECT_EQ(nearest_word("Retrys", {"root", "retries", "runner"}), "retries");
}

TEST(Glob, OnlyTwoStarsCrossFolders) {
  EXPECT_TRUE(glob_matches("**/test_*.py", "test_a.py"));
  EXPECT_TRUE(glob_matches("**/test_*.py", "a/b/test_a.py"));
  EXPECT_TRUE(glob_matches("onnx/**", "onnx/a/b.py"));
  EXPECT_TRUE(glob_matches("a[1].py", "a[1].py"));
  EXPECT_TRUE(glob_matches("**/a/**/b/c", "a/b/a/b/b/c"));
  EXPECT_FALSE(glob_matches("**/a", "a/b"));
  EXPECT_FALSE(glob_matches("a/**", "a"));
  EXPECT_FALSE(glob_matches("*.py", "a/b.py"));
  EXPECT_FALSE(glob_matches("onnx/**", "onnx2/a.py"));
}

TEST(Glob, AWildcardPatternMustCoverTheWholeText) {
  EXPECT_TRUE(wildcard_matches("gfx94*", "gfx942"));
  EXPECT_TRUE(wildcard_matches("*a*[1]", "banana[1]"));
  EXPECT_FALSE(wildcard_matches("test_fs", "test_fsdp"));
  EXPECT_FALSE(wildcard_matches("ab*ba", "aba"));
}

TEST(Time, DurationsAreReadWithAnyUnit) {
  EXPECT_EQ(parse_duration("90"), Seconds(90));
  EXPECT_EQ(parse_duration("250ms"), Seconds(0.25));
  EXPECT_EQ(parse_duration("1H 30m"), Seconds(5400));
  for (const char* bad : {"", "-1s", "soon", "5 parsecs", "nan", "inf"})
    EXPECT_EQ(parse_duration(bad), std::nullopt) << bad;
}

TEST(Time, DurationsRoundIntoTheNextUnit) {
  EXPECT_EQ(format_duration(Seconds(0.254)), "0.25s");
  EXPECT_EQ(format_duration(Seconds(59.97)), "1m00s");
  EXPECT_EQ(format_duration(Seconds(7380)), "2h03m");
}

}  // namespace
}  // namespace coord
