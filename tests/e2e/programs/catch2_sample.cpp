// A Catch2 program, of either version, whose tests end in every way.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

#include <unistd.h>

namespace {

std::filesystem::path scratch() { return std::getenv("SCRATCH"); }

void note_start(const std::string& test) {
  std::ofstream(scratch() / "starts", std::ios::app) << test + " " + std::to_string(::getpid()) + "\n";
}

/// The first waits for the last, so that by itself it ends only if the program is divided.
void work(const std::string& test) {
  note_start(test);
  while (test == "1" && !std::filesystem::exists(scratch() / "last")) ::usleep(10'000);
}

}  // namespace

TEST_CASE("passes", "[plain][Fast]") {
  std::puts("</TestCase> is no part of the report");
  SECTION("one") { CHECK(true); }
  SECTION("two") { CHECK(true); }
}

TEST_CASE("fails in a section", "[plain]") {
  std::cout << "printed first\n";
  SECTION("sound") { CHECK(true); }
  SECTION("broken") {
    INFO("<sums & such>");
    const int sum = 3;
    CHECK(sum == 4);
  }
}

TEST_CASE("throws", "[plain]") { throw std::runtime_error("no luck"); }
TEST_CASE("fails as it should", "[plain][!shouldfail]") { CHECK(false); }
TEST_CASE("passes as it should not", "[plain][!shouldfail]") { CHECK(true); }
TEST_CASE("is hidden", "[.][plain]") { FAIL("found"); }
#ifdef SKIP
TEST_CASE("skips", "[plain]") { SKIP("no such device"); }
#endif

TEST_CASE("odd, [with] \"quotes\" \\ and <é>", "[odd]") { note_start("odd"); }
TEST_CASE("# starts with a hash", "[odd]") { note_start("hash"); }
TEST_CASE("~starts with a tilde", "[odd]") { note_start("tilde"); }
TEST_CASE("-starts with a dash", "[odd]") { note_start("dash"); }
TEST_CASE("twin*", "[odd]") { note_start("star"); }
TEST_CASE("twin", "[odd]") { note_start("twin"); }
TEST_CASE("TWIN", "[odd]") { FAIL("the other twin"); }

TEST_CASE("aborts", "[rough]") {
  std::fputs("last words\n", stderr);
  std::abort();
}
TEST_CASE("exits with zero", "[rough]") { std::exit(0); }
TEST_CASE("poisons", "[rough]") {
  note_start("poisons");
  FAIL("CUDA error: misaligned address");
}
TEST_CASE("comes after", "[rough]") { note_start("after"); }

TEST_CASE("hangs", "[stuck]") { ::pause(); }
TEST_CASE("fails once", "[flaky]") { CHECK(!std::filesystem::create_directory(scratch() / "tried")); }
TEST_CASE("spoils the exit", "[exit]") {
  std::atexit([] { std::_Exit(9); });
}

TEST_CASE("long 1", "[long]") { work("1"); }
TEST_CASE("long 2", "[long]") { work("2"); }
TEST_CASE("long 3", "[long]") { work("3"); }
TEST_CASE("long 4", "[long]") { work("4"); }
TEST_CASE("long 5", "[long]") { work("5"); }
TEST_CASE("long 6", "[long]") { work("6"); }
TEST_CASE("long 7", "[long]") { work("7"); }
TEST_CASE("long 8", "[long]") { work("8"); }
TEST_CASE("long 9", "[long]") { work("9"); }
TEST_CASE("long last", "[long]") {
  note_start("last");
  std::filesystem::create_directory(scratch() / "last");
}
