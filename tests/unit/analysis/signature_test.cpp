#include "coordinator/analysis/signature.hpp"

#include <gtest/gtest.h>

#include "coordinator/analysis/origin.hpp"

namespace coord::analysis {
namespace {

Result raised(std::string type, std::string message, std::string text = "") {
  return {.outcome = Outcome::failed,
          .type = std::move(type),
          .message = std::move(message),
          .text = std::move(text)};
}

std::string key_of(const std::string& message, const std::string& place = "lib.py:3") {
  const std::string type =
      message.starts_with("assert ") ? "AssertionError" : message.substr(0, message.find(':'));
  return signature_of(raised(type, message, place.empty() ? "" : place + ": " + type), "a.py").key();
}

std::string origin_in(const std::string& type, const std::string& text) {
  return origin_of(raised(type, "", text), "sub/test_a.py");
}

TEST(Causes, AreOneWhateverTheirNumbers) {
  for (const auto& [one, other] : std::vector<std::pair<std::string, std::string>>{
           {"OSError: port 29500 is busy", "OSError: port 80 is busy"},
           {"MemoryError: tried to allocate 20.00 MiB", "MemoryError: tried to allocate 1.5 GiB"},
           {"ValueError: shape [2, 3] is wrong", "ValueError: shape [4, -1, 8] is wrong"},
           {"ValueError: off by 1e-05.", "ValueError: off by -0.25."},
           {"ValueError: got nan", "ValueError: got 3"},
           {"TypeError: <Foo at 0x7f3a>", "TypeError: <Foo at 0x55bc01>"},
           {"OSError: no '/tmp/tmpab12/x'", "OSError: no '/tmp/tmpzq/x'"},
           {"assert 'a' == 'b'", "assert [1] == [2]"}}) {
    EXPECT_EQ(key_of(one), key_of(other));
  }
}

TEST(Causes, DifferByExceptionAndByPlace) {
  EXPECT_NE(key_of("KeyError: 'a'"), key_of("KeyError: 'b'"));
  EXPECT_NE(key_of("KeyError: 1"), key_of("IndexError: 1"));
  EXPECT_NE(key_of("AttributeError: no conv2d"), key_of("AttributeError: no conv3d"));
  EXPECT_NE(key_of("OSError: exit status 1"), key_of("OSError: exit status 3"));
  EXPECT_NE(key_of("RuntimeError: CUDA error: 700"), key_of("RuntimeError: CUDA error: 2"));
  EXPECT_NE(key_of("assert False", "a.py:3"), key_of("assert False", "a.py:9"));
  EXPECT_NE(key_of("assert 1 == 2", ""), key_of("assert 3 == 4", ""));
  const Result exit = error_result(error_type::exit, "the command exited with status 1");
  EXPECT_NE(signature_of(exit, "a.sh").key(), signature_of(exit, "b.sh").key());
}

TEST(Causes, OfAFailedImportAreItsExceptionWhicheverFileImports) {
  Result result = error_result(error_type::collection, "collection failure");
  result.text = "a.py:1: in <module>\n    import jax\nE   ModuleNotFoundError: No module named 'jax'";
  EXPECT_EQ(headline_of(result), "collection: ModuleNotFoundError: No module named 'jax'");
  Result other = result;
  other.text[0] = 'b';
  EXPECT_EQ(signature_of(result, "a.py").key(), signature_of(other, "b.py").key());
}

TEST(Causes, OfCompiledTestsAreTheirCheckOrElseTheirProgram) {
  const auto catch2_key = [](int line, const std::string& values) {
    const std::string message = "CHECK( a == b ) with expansion: " + values;
    const std::string text = "/src/a.cc:" + std::to_string(line) + ": FAILED: " + message + "\n";
    return signature_of(raised("catch2.failure", message, text), "a").key();
  };
  EXPECT_EQ(catch2_key(3, "'x' == 'y'"), catch2_key(3, "'u' == 'v'"));
  EXPECT_NE(catch2_key(3, "1 == 2"), catch2_key(4, "1 == 2"));
  const Result ctest = raised("ctest.failure", "the test exited with status 1");
  EXPECT_NE(signature_of(ctest, "one").key(), signature_of(ctest, "other").key());
}

TEST(Causes, GoOnPastABlankFirstLine) {
  EXPECT_EQ(headline_of(raised("AssertionError", "AssertionError: \nArrays are not equal\n\nMismatched: 1")),
            "AssertionError: Arrays are not equal");
  EXPECT_EQ(headline_of(raised("AssertionError", "\r\nArrays are not equal\r\n")),
            "AssertionError: Arrays are not equal");
}

TEST(Origin, IsTheInnermostFrameOfTheFirstFailure) {
  const std::string call =
      ">   f()\n\nsub/test_a.py:5: \n_ _ _\nlib.py:2: in f\n    g()\n_ _ _\n\nE   KeyError: x.py:1: y\n\n"
      "../env/lib/python3.12/site-packages/torch/nn.py:70: KeyError";
  EXPECT_EQ(origin_in("KeyError", call), "torch/nn.py:70");
  EXPECT_EQ(origin_in("KeyError", call + "\n\nconftest.py:9: OSError"), "torch/nn.py:70");
  EXPECT_EQ(origin_in("KeyError", "a.py:5: in test\r\n    f()\r\nmy lib.py:2: in f\r\nE   KeyError"),
            "my lib.py:2");
  EXPECT_EQ(origin_in("gtest.failure", "out\n/src/a.cc:12: Failure\nno\n/src/a.cc:14: Failure\n"), "a.cc:12");
  EXPECT_EQ(origin_in("KeyError", "at 12:30: nothing"), "");
}

TEST(Origin, OfAnAssertionIsTheCallerOfItsHelperOnAnyNode) {
  const std::string helper =
      "  File \"/env/site-packages/numpy/testing/utils.py\", line 8, in assert_equal\n    raise e\n";
  for (const std::string root : {"/work/1", "/home/ci/testing"}) {
    const std::string text = "Traceback (most recent call last):\n  File \"" + root +
                             "/sub/test_a.py\", line 4, in test\n    check()\n" + helper;
    EXPECT_EQ(origin_in("AssertionError", text + "AssertionError: no\n"), "sub/test_a.py:4");
    EXPECT_EQ(origin_in("TypeError", text + "TypeError: no\n"), "numpy/testing/utils.py:8");
  }
}

TEST(Origin, OfACrashOrAHangIsTheTopOfItsThread) {
  const std::string other =
      "Thread 0x1 (most recent call first):\n  File \"/lib/python3.9/queue.py\", line 1 in get\n\n";
  const std::string own =
      " 0x2 (most recent call first):\n  File \"/w/k.py\", line 7 in run\n  File \"/w/a.py\", line 3 in "
      "test\n\n";
  EXPECT_EQ(origin_in("crash", "Current thread" + own + other), "k.py:7");
  EXPECT_EQ(origin_in("timeout", other + "Thread" + own), "k.py:7");
}

}  // namespace
}  // namespace coord::analysis
