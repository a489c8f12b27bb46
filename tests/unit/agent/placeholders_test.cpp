#include "common/model/placeholders.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"

namespace coord {
namespace {

TEST(Placeholders, EachIsFilledOnceAndValuesStayText) {
  const Environment env{{"SET", "{file}"}, {"EMPTY", ""}};
  const Placeholders values{.root = "/r", .file = "a {b}.py", .gpus = 2, .gpu_workers = 4, .env = &env};
  EXPECT_EQ(expand("{root}/{file} {gpus} {gpu_workers} {gpu_share}", values), "/r/a {b}.py 2 4 0.25");
  EXPECT_EQ(expand("{env:SET:-x} {env:EMPTY:-y} {env:UNSET:-a:-b} <{env:UNSET}>", values),
            "{file} y a:-b <>");
  EXPECT_EQ(expand("{{root}} {{{gpus}}} }", values), "{root} {2} }");
}

TEST(Placeholders, AWordThatIsAListBecomesSeveralWordsOrNone) {
  const Placeholders values{.python = {"python3", "-bb"}};
  EXPECT_THAT(expand(Strings{"{python}", "{args}", "exec {python}"}, values),
              testing::ElementsAre("python3", "-bb", "exec python3 -bb"));
}

TEST(Placeholders, AnUnknownOneNamesTheNearest) {
  const auto refused = [](const char* text, const char* advice) {
    EXPECT_THAT([&] { check_placeholders(text); }, testing::ThrowsMessage<Error>(testing::HasSubstr(advice)));
  };
  refused("{tpm}/x", "did you mean {tmp}?");
  refused("{env:}", "did you mean {env:NAME:-default}?");
  refused("{root", "not closed");
}

TEST(Placeholders, AnEscapedOneIsNotUsed) {
  EXPECT_TRUE(uses_placeholder("--xml={junit}", "junit"));
  EXPECT_FALSE(uses_placeholder("{{junit}}", "junit"));
}

}  // namespace
}  // namespace coord
