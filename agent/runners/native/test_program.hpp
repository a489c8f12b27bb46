#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/child.hpp"
#include "common/base/error.hpp"
#include "common/model/test.hpp"

namespace coord::runners {

class TestList;

struct ListedTest {
  TestCase test;
  Strings ids;                    ///< All by which a filter may name it. Its own comes first.
  Strings marks;                  ///< For `-m`, in lower case.
  std::optional<Result> settled;  ///< Set if the program would not run it.
  std::string suite;              ///< See `may_tear_down_suites`.
};

/// A compiled program that holds the tests of one framework.
class TestProgram {
 public:
  virtual ~TestProgram() = default;

  virtual std::string_view framework() const = 0;
  /// In the program's own order. Throws a `ListingFailed`, or an `Error` if it cannot be started.
  virtual std::vector<ListedTest> list() = 0;
  /// What it may do after its last test that depends on the tests before, as in "has a global tear-down".
  /// Only a signal stops a program early, and all that is then lost.
  virtual std::optional<std::string> end_check() const = 0;
  /// Whether it may do anything after the last test of a suite.
  virtual bool may_tear_down_suites() const { return false; }
  /// Runs the next tests of the list in one process. Returns its status if it died, in a test or at exit.
  virtual std::optional<ExitStatus> run_next(TestList& tests) = 0;
};

struct ListingFailed : Error {
  ListingFailed(std::string_view option, const Captured& answer)
      : Error("asked for {}, the program {}", option, answer.status->describe()),
        output(answer.out + answer.err) {}

  std::string output;
};

}  // namespace coord::runners
