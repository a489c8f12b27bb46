/// A GoogleTest program with every kind of outcome, for test_gtest.py.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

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

/// Nothing in the message tells these from skips.
testing::AssertionResult is_aligned(const char* /*text*/, int /*address*/) {
  return testing::AssertionFailure() << "off by one byte";
}
TEST(Unclear, Skips) { GTEST_SKIP() << "Expected: 2 devices"; }
TEST(Unclear, Fails) { EXPECT_PRED_FORMAT1(is_aligned, 1); }
TEST(Unclear, Aborts) { std::abort(); }
TEST(Unclear, HangsOnce) {
  if (std::filesystem::create_directory(note("hung"))) ::pause();
}

TEST(Restarts, ToSeeADeath) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::abort(), "");
}

class Noted : public testing::Test {
  void TestBody() override { note_start(); }
};

void add_test(const char* suite, const std::string& name) {
  testing::RegisterTest(suite, name.c_str(), nullptr, nullptr, __FILE__, __LINE__, [] { return new Noted; });
}

bool has_quirk(const std::string& quirk) {
  const char* quirks = std::getenv("QUIRKS");
  return quirks != nullptr && std::string(quirks).find(quirk) != std::string::npos;
}

}  // namespace

/// `QUIRKS` names what other projects' `main` functions do.
int main(int argc, char** argv) {
  if (has_quirk("banner")) std::puts("Devices.\n  gfx942");
  for (const char* name :
       {"2 by 3", "a-b", "a+b", "a:b", "a*", "größe", "50%&x=y", "not\xFFutf8", "not\xFEutf8"})
    add_test("Odd/<std::pair, int>", name);
  for (int number = 0; has_quirk("huge") && number < 600; ++number)
    add_test("Huge", std::string(200, 'x') + std::to_string(number));

  std::vector<std::string> words;
  for (const std::string word : std::vector<char*>(argv, argv + argc)) {
    if (has_quirk("no-flagfile") && word.find("--gtest_flagfile") == 0) continue;
    words.push_back(has_quirk("abseil") && word.find("--flagfile") == 0 ? "--gtest_" + word.substr(2) : word);
  }
  argc = 0;
  for (std::string& word : words) argv[argc++] = word.data();
  if (has_quirk("own-report")) {
    for (std::string& word : words) {
      if (word.find("--gtest_output") == 0) word[0] = '\0';
    }
  }
  testing::InitGoogleTest(&argc, argv);

  if (has_quirk("shuffle")) GTEST_FLAG_SET(shuffle, true);
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (has_quirk("silent")) delete listeners.Release(listeners.default_result_printer());
  const int status = RUN_ALL_TESTS();
  return has_quirk("last-word") ? 1 : status;
}
