/// A GoogleTest program with every kind of outcome, for test_gtest.py.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include <gtest/gtest.h>
#include <unistd.h>

namespace {

std::filesystem::path note(const std::string& name) {
  return std::filesystem::path(std::getenv("SCRATCH")) / name;
}

void note_start() {
  std::ofstream(note("starts"), std::ios::app)
      << testing::UnitTest::GetInstance()->current_test_info()->name() << " " << ::getpid() << "\n";
}

TEST(Plain, Passes) { std::printf("[       OK ] Plain.PassesNot (0 ms)\nno line end"); }
TEST(Plain, Fails) { EXPECT_EQ(1 + 1, 3) << "<sums & such>"; }
TEST(Plain, Skips) { GTEST_SKIP() << "no such device"; }
TEST(Plain, DISABLED_Waits) { FAIL(); }
TEST(Plain, SeesADeath) { EXPECT_DEATH(std::abort(), ""); }

using Valued = testing::TestWithParam<int>;
TEST_P(Valued, IsEven) { EXPECT_EQ(GetParam() % 2, 0); }
INSTANTIATE_TEST_SUITE_P(Small, Valued, testing::Values(1, 2));

class BadTearDown : public testing::Test {
 protected:
  static void TearDownTestSuite() { FAIL() << "left a mess"; }
};
TEST_F(BadTearDown, IsFineItself) {}

TEST(Rough, Aborts) {
  std::fputs("last words\n", stderr);
  std::abort();
}
TEST(Rough, ExitsWithZero) { std::_Exit(0); }
TEST(Rough, Poisons) {
  note_start();
  FAIL() << "HIP error: invalid device function";
}
TEST(Rough, ComesAfter) { note_start(); }

TEST(Stuck, Hangs) { ::pause(); }

/// The first waits for the last, so they pass only if the program is divided.
using Long = testing::TestWithParam<int>;
constexpr int long_count = 20;
TEST_P(Long, Step) {
  note_start();
  if (GetParam() == long_count - 1) std::ofstream(note("last")) << "ran";
  while (GetParam() == 0 && !std::filesystem::exists(note("last"))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}
INSTANTIATE_TEST_SUITE_P(Many, Long, testing::Range(0, long_count));

}  // namespace
