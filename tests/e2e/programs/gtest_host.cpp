/// A program whose other tests are in a shared library.

#include <gtest/gtest.h>

TEST(Host, HasOtherSuites) { EXPECT_GT(testing::UnitTest::GetInstance()->total_test_suite_count(), 1); }
