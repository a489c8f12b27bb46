/// A program with GoogleTest's own `main`. With HAS_ENVIRONMENT, it has a global tear-down that fails only in
/// the process that ran its first test. HAS_SUITE_TEAR_DOWN gives the suites Shared and Long such a
/// tear-down.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include <gtest/gtest.h>
#include <unistd.h>

namespace {

bool leaked = false;

std::filesystem::path note(const std::string& name) {
  return std::filesystem::path(std::getenv("SCRATCH")) / name;
}

#ifdef HAS_ENVIRONMENT
class Device : public testing::Environment {
  void SetUp() override {
    const char* way = std::getenv("SET_UP");
    if (way == nullptr) return;
    if (std::string(way) == "skip") GTEST_SKIP() << "no device";
    FAIL() << "no device";
  }
  void TearDown() override {
    if (std::getenv("HANG_IN_TEAR_DOWN") != nullptr) ::pause();
    EXPECT_FALSE(leaked) << "a buffer was never freed";
  }
};
const auto* const device = testing::AddGlobalTestEnvironment(new Device);
#endif

TEST(Pool, Leaks) { leaked = true; }
TEST(Pool, PoisonsOnce) {
  if (std::filesystem::create_directory(note("poisoned"))) FAIL() << "HIP error: invalid device function";
}
TEST(Rough, CrashesOnce) {
  if (std::filesystem::create_directory(note("crashed"))) std::abort();
}
TEST(Rough, HangsOnce) {
  if (std::filesystem::create_directory(note("hung"))) ::pause();
}

class Shared : public testing::Test {
#ifdef HAS_SUITE_TEAR_DOWN
 protected:
  static void TearDownTestSuite() { EXPECT_FALSE(leaked) << "a buffer was never freed"; }
#endif
};
TEST_F(Shared, MayLeak) {
  std::ofstream(note("shared"), std::ios::app) << "node " << ::getpid() << "\n";
  leaked = std::getenv("LEAK") != nullptr;
}
TEST_F(Shared, CrashesOnce) {
  if (std::filesystem::create_directory(note("crashed"))) std::abort();
}
TEST(Later, CrashesOnce) {
  if (std::filesystem::create_directory(note("crashed"))) std::abort();
}

/// The first waits for a file, which the last of either suite writes: it ends only if the program is divided.
class Long : public Shared, public testing::WithParamInterface<int> {};
constexpr int long_count = 20;
TEST_P(Long, Step) {
  std::ofstream(note("starts"), std::ios::app) << GetParam() << " " << ::getpid() << "\n";
  if (GetParam() == 0 && std::getenv("LEAK") != nullptr) leaked = true;
  if (GetParam() >= long_count - 1) std::ofstream(note("last")) << "ran";
  while (GetParam() == 0 && !std::filesystem::exists(note("last"))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}
INSTANTIATE_TEST_SUITE_P(Many, Long, testing::Range(0, long_count));
INSTANTIATE_TEST_SUITE_P(ThenAtLast, Long, testing::Values(long_count));

}  // namespace
