#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/model/test.hpp"

namespace coord::runners {

/// Version 3 lets tests share a name.
struct Catch2Case {
  std::string name;
  int line = 0;

  auto operator<=>(const Catch2Case&) const = default;
};

/// Reads version 3's `--list-tests -r xml`. Nothing if it is no such listing.
std::optional<std::vector<Catch2Case>> parse_catch2_listing(std::string_view xml);
/// Reads version 2's `--list-test-names-only -v high`, and passes over whatever else the program has printed.
std::vector<Catch2Case> parse_catch2_names(std::string_view output);

namespace catch2_news {

struct TestBegan {
  Catch2Case test;
};

struct TestEnded {
  Result result;
  bool is_fatal = false;  ///< Catch2 has caught a signal, and goes on to die of it.
};

struct Finished {};

}  // namespace catch2_news

using Catch2News = std::variant<catch2_news::TestBegan, catch2_news::TestEnded, catch2_news::Finished>;

/// Reads the report of `-r xml` while it is written.
class Catch2Report {
 public:
  /// Throws an `Error` if a second process writes to it.
  void feed(std::string_view bytes);
  /// Nothing until more has come. Throws an `Error` if the report is broken.
  std::optional<Catch2News> next();

 private:
  std::optional<Catch2News> next_start();
  std::optional<Catch2News> next_end();

  std::string bytes_;
  std::size_t searched_ = 0;  ///< For the end of the running test.
  bool in_test_ = false;
  bool has_begun_ = false;
};

}  // namespace coord::runners
