#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "agent/runners/catch2/listing.hpp"
#include "common/model/test.hpp"

namespace coord::runners {

namespace catch2_news {

struct TestBegan {
  Catch2Case test;
};

struct TestEnded {
  Result result;
};

/// If a test begins after this, it was a forked child that has finished.
struct Finished {};

}  // namespace catch2_news

using Catch2News = std::variant<catch2_news::TestBegan, catch2_news::TestEnded, catch2_news::Finished>;

/// Reads the report of `-r xml` while it is written.
///
/// A process that gets a fatal signal writes a result and closes some elements, even if it is only a test's
/// forked child. So such a result ends no test, and elements are nested by their indentation.
class Catch2Report {
 public:
  Catch2Report();
  Catch2Report(const Catch2Report&) = delete;
  Catch2Report& operator=(const Catch2Report&) = delete;
  ~Catch2Report();

  /// Throws an `Error` if a second process begins a report.
  void feed(std::string_view bytes);
  /// Nothing until more has come.
  std::optional<Catch2News> next();
  /// What has failed in a test that has not ended.
  std::string failures_so_far() const;

 private:
  struct Tag;
  struct Test;

  std::optional<Tag> peek();
  void add(const Tag& tag);
  Catch2News end_test();

  std::string bytes_;
  std::size_t read_ = 0;      ///< Just behind the last tag that was taken.
  std::size_t searched_ = 0;  ///< For the end of the next tag's text.
  std::unique_ptr<Test> test_;
  int results_of_signals_ = 0;  ///< That are yet to come.
  bool has_begun_ = false;
};

}  // namespace coord::runners
