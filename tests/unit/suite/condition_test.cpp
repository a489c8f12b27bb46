#include <gtest/gtest.h>

#include "common/model/expression.hpp"
#include "common/model/version.hpp"
#include "coordinator/suite/config/when.hpp"

namespace coord::suite {
namespace {

bool holds_on_mixed_node(const std::string& when, std::optional<std::size_t> gpu = std::nullopt) {
  const Facts facts{.os = "linux",
                    .python = "3.11.2",
                    .packages = {{"torch", "2.9.0a0+git12"}, {"foo-bar", "1.10"}},
                    .env = {{"CI", "yes"}},
                    .checks = {{"mpi", false}},
                    .labels = {{"rack", "a1"}}};
  const std::vector<Device> devices{{.vendor = Vendor::amd, .arch = "gfx942"},
                                    {.vendor = Vendor::nvidia, .arch = "sm_90"}};
  const Condition condition = read_condition(parse_toml("when = " + when, "test").require("when"), {"mpi"});
  return holds(condition, {facts, devices, gpu ? &devices[*gpu] : nullptr});
}

TEST(When, HoldsIfEveryKeyDoes) {
  for (const char* when :
       {"{}", "{ vendor = 'AMD', arch = ['gfx90a', 'gfx94*'] }", "{ gpus = 2, os = 'linux' }",
        "{ python = '<=3.11' }", "{ package = { torch = '>=2.9', Foo_Bar = '>1.9', jax = false } }",
        "{ env = { CI = 'y*', OTHER = false } }", "{ check = { mpi = false } }",
        "{ label = { rack = ['b*', 'a*'], net = false } }", "{ label = { rack = true } }",
        "[{ os = 'windows' }, { not = { gpus = '>2' } }]"}) {
    EXPECT_TRUE(holds_on_mixed_node(when)) << when;
  }
  for (const char* when :
       {"{ vendor = 'amd', arch = 'sm_90' }", "{ python = '3.1' }", "{ package = { jax = '!=1' } }",
        "{ package = { torch = '<2.9' } }", "{ env = { OTHER = true } }", "{ check = { mpi = true } }",
        "{ label = { rack = 'a' } }", "{ label = { rack = false } }", "{ label = { net = '*' } }",
        "{ not = [{ gpus = 1 }, { gpus = 2 }] }"}) {
    EXPECT_FALSE(holds_on_mixed_node(when)) << when;
  }
}

TEST(When, AsksAboutTheJobsOwnGpu) {
  EXPECT_TRUE(holds_on_mixed_node("{ arch = 'sm_90' }", 1));
  EXPECT_FALSE(holds_on_mixed_node("{ arch = 'sm_90' }", 0));
}

TEST(Version, ComparesReleaseNumbers) {
  for (const char* constraint :
       {">2.9", "2.9", "==2.9.*", "==2.9.1.0", "~=2.8", ">= 2, <2.10", "!=2.9", "*"}) {
    EXPECT_TRUE(satisfies("2.9.1rc1", constraint)) << constraint;
  }
  for (const char* constraint : {"==2.9", "<=2.9", "~=2.8.0", "!=2.9.*", ">=2.10", ">=2,<2.9"}) {
    EXPECT_FALSE(satisfies("2.9.1rc1", constraint)) << constraint;
  }
  for (const char* text : {"", "=>2", ">=", "2.", "2,", ">=2.9a1", "latest"}) {
    EXPECT_FALSE(is_version_constraint(text)) << text;
  }
}

TEST(Expression, ReadsAsInPytest) {
  const auto value = [](const std::string& text) {
    return evaluate_expression(text, [](std::string_view word) { return word.starts_with('y'); });
  };
  for (const char* text : {"", "y or n and n", "not n and y[a-1/é]", "not(nothing)", "y(kind=')')"}) {
    EXPECT_EQ(value(text), true) << text;
  }
  EXPECT_EQ(value("(y or n) and n"), false);
  for (const std::string& text :
       Strings{"y y", "y and", "or", "(y", "y)", "y*", "()", std::string(100'000, '(')}) {
    EXPECT_EQ(value(text), std::nullopt) << text.substr(0, 20);
  }
}

}  // namespace
}  // namespace coord::suite
