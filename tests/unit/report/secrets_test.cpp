#include "coordinator/record/secrets.hpp"

#include <gtest/gtest.h>

namespace coord {
namespace {

TEST(Storable, KeepsWhatAConditionNeedsWithoutTheValue) {
  const Facts facts = storable({.env = {{"MODE", "slow-secret"}}}, {{"MODE", {"slow*", "fast", ""}}});
  EXPECT_TRUE(facts.env.empty());
  const auto matches = [&](const std::string& pattern) {
    return holds({.env = {{"MODE", {pattern}}}}, {facts, {}});
  };
  EXPECT_TRUE(matches("slow*"));
  EXPECT_FALSE(matches("fast"));
  EXPECT_FALSE(matches(""));
}

TEST(SecretMask, HidesAValueWhereverTheOutputIsCut) {
  const std::string output = "login hunter2-abc, then hunter2";
  for (std::size_t cut = 0; cut <= output.size(); ++cut) {
    SecretMask mask;
    mask.add("TOKEN", "hunter2-abc");
    std::string stored = mask.hide_in_output(7, output.substr(0, cut));
    stored += mask.hide_in_output(7, output.substr(cut));
    EXPECT_EQ(stored + mask.end_output(7), "login {env:TOKEN}, then hunter2") << cut;
  }
}

TEST(SecretMask, HidesThePartsThatAreLeftOfAValue) {
  SecretMask mask;
  mask.add("DSN", "postgresql://db.internal/x?password=hunter2");
  mask.add("KEY", "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQ\n-----END KEY-----");
  EXPECT_EQ(mask.hide_in_output(0, "'postgresql://db...sword=hunter2' is no postgresql URL...\n"),
            "'{env:DSN}...{env:DSN}' is no postgresql URL...\n");
  EXPECT_EQ(mask.hide_in_output(0, "'postgresql://db...sword=hunt...\n"), "'{env:DSN}...{env:DSN}...\n");
  EXPECT_EQ(mask.hide_in_output(0, "E   MIIEvQIBADANBgkqhkiG9w0BAQ\n"), "E   {env:KEY}\n");
}

TEST(SecretMask, HidesThePasswordOfAConnectionStringByItself) {
  SecretMask mask;
  mask.add("URL", "postgresql://me:Tr0ub4dor@db.internal:5432/x");
  mask.add("ODBC", "Server=db;Uid=me;Pwd=Corr3ctHorse;Port=1");
  mask.add("LOCAL", "postgresql://postgres:postgres@localhost");
  EXPECT_EQ(mask.hide_in_output(0, "postgres refused 'Tr0ub4dor' and 'Corr3ctHorse' at db.internal\n"),
            "postgres refused '{env:URL}' and '{env:ODBC}' at db.internal\n");
}

TEST(SecretMask, HidesAValueThatPythonHasQuoted) {
  SecretMask mask;
  mask.add("A", R"(pa\ssW0rd)");
  mask.add("B", R"(it's"W0rd)");
  EXPECT_EQ(mask.hide_in_output(0, R"(('pa\\ssW0rd', 'it\'s"W0rd'))"), "('{env:A}', '{env:B}')");
}

TEST(SecretMask, DoesNotTakeAKeyThatBeginsWithASlashForAPath) {
  SecretMask mask;
  mask.add_inherited({.env = {{"KEY", "/q7RkXw2PzLm/a9Tb4Vc1Yd8"}, {"DATA", "/GPFS/Models/Llama3"}}});
  EXPECT_EQ(mask.hide_in_output(0, "/q7RkXw2PzLm/a9Tb4Vc1Yd8 /GPFS/Models/Llama3\n"),
            "{env:KEY} /GPFS/Models/Llama3\n");
}

TEST(SecretMask, LeavesWhatAnyTextMightHold) {
  SecretMask mask;
  for (const char* value : {"1", "true", "distributed", "/dev/null"}) mask.add("NAME", value);
  const std::string text = "test/distributed/a.py:1: /dev/null is true\n";
  EXPECT_EQ(mask.hide_in_output(0, text), text);
}

}  // namespace
}  // namespace coord
