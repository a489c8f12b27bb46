#include "agent/jobs/bounded_log.hpp"

#include <gmock/gmock.h>

#include "common/base/text.hpp"

namespace coord::jobs {
namespace {

TEST(BoundedLog, ItIsWholeOrSaysThatItIsCutAndNeverPassesItsLimit) {
  constexpr std::size_t limit = 1600;
  for (std::size_t size = 100; size < 3 * limit; size += 7) {
    std::string text;
    while (text.size() < size) text += std::to_string(text.size()) + ",";
    BoundedLog log(limit);
    std::string kept;
    for (std::size_t start = 0; start < text.size(); start += 33) kept += log.add(text.substr(start, 33));
    kept += log.rest();

    ASSERT_LE(kept.size(), limit);
    ASSERT_EQ(kept != text, contains(kept, "of output cut")) << size;
    ASSERT_TRUE(kept.starts_with(text.substr(0, limit / 2)));
    ASSERT_TRUE(kept.ends_with(text.substr(text.size() - 100)));
  }
}

TEST(BoundedLog, AnExcerptFitsAResultAndIsTheSameForAFile) {
  for (const std::size_t size : {10, 60'000, 3'000'000}) {
    const std::string text = "first" + std::string(size, '.') + "last";
    BoundedLog log;
    log.add(text);
    const TempFolder folder;
    write_file(folder.path() / "out", text);

    EXPECT_LE(log.excerpt().size(), limits::result_text_bytes);
    EXPECT_THAT(log.excerpt(), testing::AllOf(testing::StartsWith("first"), testing::EndsWith("last")));
    EXPECT_EQ(log.excerpt() == text, size < limits::result_text_bytes);
    EXPECT_TRUE(log.excerpt() == file_excerpt(folder.path() / "out"));
  }
}

}  // namespace
}  // namespace coord::jobs
