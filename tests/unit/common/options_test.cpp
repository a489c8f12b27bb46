#include <gmock/gmock.h>

#include "common/cli/agent_options.hpp"

namespace coord::cli {
namespace {

using testing::ElementsAre;

Arguments from_variables(const std::map<std::string, Strings>& options) {
  Arguments arguments;
  for (const auto& [name, texts] : options) arguments.options[name] = {texts, "COORD_" + to_upper(name)};
  return arguments;
}

TEST(Options, FillTheirMembersAndLeaveTheRestAtTheirDefaults) {
  const auto options = parse<ServeOptions>(from_variables({{"connect", {"a", "b"}},
                                                           {"once", {"Yes"}},
                                                           {"part", {"2/3"}},
                                                           {"slots", {"1", " 7"}},
                                                           {"devices", {"0,2-3"}},
                                                           {"confine", {"NAMESPACE"}},
                                                           {"clean-timeout", {"2m"}}}));
  EXPECT_THAT(options.connect, ElementsAre("a", "b"));
  EXPECT_TRUE(options.once);
  EXPECT_EQ(options.offer.part.index, 2);
  EXPECT_EQ(options.offer.slots, 7);
  EXPECT_THAT(options.offer.devices.value, ElementsAre(0, 2, 3));
  EXPECT_EQ(options.offer.devices.origin, "COORD_DEVICES");
  EXPECT_EQ(options.offer.confine, Confine::by_namespace);
  EXPECT_EQ(options.offer.clean_timeout, Seconds(120));
  EXPECT_EQ(options.offer.library_timeout, Seconds(15));
  EXPECT_FALSE(options.name);
}

TEST(Options, NameTheOriginOfABadValue) {
  const auto refusal = [](const std::string& name, const std::string& text) -> std::string {
    try {
      parse<ServeOptions>(from_variables({{name, {text}}}));
      return "no error";
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(refusal("once", "maybe"), "COORD_ONCE takes true or false, not 'maybe'");
  EXPECT_EQ(refusal("slots", "0"), "COORD_SLOTS takes a whole number from 1 up, not '0'");
  EXPECT_EQ(refusal("slots", "4097"), "COORD_SLOTS takes at most 4096, not '4097'");
  EXPECT_EQ(refusal("confine", "jail"), "COORD_CONFINE takes one of auto, env, namespace, not 'jail'");
}

TEST(Options, OfAnOfferAreForwardedWithAbsolutePaths) {
  const Arguments arguments = from_variables(
      {{"arch", {"a", "b"}}, {"one-per-arch", {"on"}}, {"no-bind", {"0"}}, {"kfd", {"k"}}, {"name", {"n"}}});
  EXPECT_THAT(forwarded_offer_options(arguments),
              ElementsAre("--arch=a", "--arch=b", "--one-per-arch", "--kfd=" + fs::absolute("k").string()));
}

}  // namespace
}  // namespace coord::cli
