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

#include <sys/wait.h>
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

/// Runs `body` in so many children at once, and says whether a signal has ended them all.
template <class Body>
bool children_die(int count, Body body) {
  for (int child = 0; child < count; ++child) {
    if (::fork() != 0) continue;
    body();
    std::_Exit(0);
  }
  int status = 0;
  while (::wait(&status) > 0) count -= WIFSIGNALED(status) ? 1 : 0;
  return count == 0;
}

pid_t helper = 0;

// Version 2 prints its listing right behind this.
[[maybe_unused]] const int banner = std::puts("a banner\nof two lines");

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

TEST_CASE("a bell \a rings", "[control]") { note_start("bell"); }
TEST_CASE("a bell \b rings", "[control]") { FAIL("no bell"); }
TEST_CASE("two\nlines", "[control]") { note_start("lines"); }
TEST_CASE("#\ttab\rand\r\nmore", "[control]") { note_start("tab"); }
TEST_CASE("ends its line\n", "[control]") { note_start("end"); }
TEST_CASE("spells \\x1B out", "[control]") { note_start("spelled"); }
TEST_CASE("no UTF-8 \xFF", "[control]") { note_start("byte"); }
TEST_CASE("both \\x01 and \x02", "[control]") { note_start("both"); }

TEST_CASE("a child aborts", "[fork]") { CHECK(children_die(1, std::abort)); }
TEST_CASE("children die in sections", "[fork]") {
  SECTION("outer") {
    SECTION("inner") { CHECK(children_die(8, std::abort)); }
    SECTION("other") {
      CHECK(children_die(1, [] { std::raise(SIGSEGV); }));
    }
  }
}
TEST_CASE("a child fails a check", "[fork]") {
  CHECK(!children_die(1, [] { CHECK(false); }));
}
TEST_CASE("fails after its child", "[fork]") {
  SECTION("late") {
    CHECK(children_die(1, std::abort));
    FAIL("its own fault");
  }
}
TEST_CASE("starts a helper", "[fork]") {
  helper = ::fork();
  while (helper == 0) ::pause();
}
TEST_CASE("stops the helper", "[fork]") { CHECK((helper > 0 && ::kill(helper, SIGTERM) == 0)); }
TEST_CASE("dies after its child", "[fork]") {
  children_die(1, std::abort);
  std::raise(SIGSEGV);
}
TEST_CASE("ends with a dead child", "[fork]") { CHECK(children_die(1, std::abort)); }

TEST_CASE("lets its child run on", "[twice]") {
  if (::fork() != 0) ::wait(nullptr);
}
TEST_CASE("passes only the first time", "[twice]") {
  CHECK(std::filesystem::create_directory(scratch() / "once"));
}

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
