#include "common/wire/codec.hpp"

#include <gtest/gtest.h>

#include "common/base/error.hpp"
#include "common/wire/address.hpp"
#include "common/wire/key.hpp"

namespace coord::wire {
namespace {

using namespace std::string_literals;

TEST(Codec, AMessageComesBackWhole) {
  const msg::Assign sent{
      .attempt = 7,
      .launch = {.python = {}, .env = {{"SET", "1"}, {"UNSET", std::nullopt}}, .timeouts = {.test = never}},
      .scope = msg::Scope::listed,
      .tests = {"a.py::t[\0\xFF]"s}};
  const auto received = std::get<msg::Assign>(decode_to_agent(encode(sent)));
  EXPECT_EQ(received.attempt, 7U);
  EXPECT_EQ(received.launch.python, Strings{});
  EXPECT_EQ(received.launch.env, sent.launch.env);
  EXPECT_EQ(received.launch.timeouts.test, never);
  EXPECT_EQ(received.scope, msg::Scope::listed);
  EXPECT_EQ(received.tests, sent.tests);
}

TEST(Codec, AnUnknownKeyIsPassedOver) {
  const auto end = std::get<msg::End>(decode_to_agent("\x92\x0B\x82\xA3new\x01\xA6reason\xA2hi"));
  EXPECT_EQ(end.reason, "hi");
}

TEST(Codec, MalformedBytesAreRefused) {
  const std::string valid = encode(msg::ToAgent(msg::Cancel{1}));
  const Strings malformed{"",
                          valid + "x",
                          valid.substr(0, valid.size() - 1),
                          "\xDD\xFF\xFF\xFF\xFF",                            // Claims four billion items.
                          std::string(100'000, '\x91') + "\x01",             // Nested too deeply.
                          "\x92\x63\x80",                                    // No such message.
                          "\x92\x06\x81\xA5scope\x09",                       // No such choice.
                          std::string("\x92\x0A\x81\xA7") + "attempt\xFF"};  // Negative.
  for (const std::string& bytes : malformed)
    EXPECT_THROW(decode_to_agent(bytes), Error) << bytes.substr(0, 20);
}

TEST(Address, EverySpellingIsRead) {
  EXPECT_EQ(Address::parse("head").text(), "head:7464");
  EXPECT_EQ(Address::parse(":80").text(), "*:80");
  EXPECT_EQ(Address::parse("::1").text(), "[::1]:7464");
  EXPECT_EQ(Address::parse("tcp://[::1]:80").text(), "[::1]:80");
  EXPECT_EQ(Address::parse("ipc:///run/link").path, "/run/link");
  for (const char* bad : {"", "head:http", "head:70000", "a;b:1"})
    EXPECT_THROW(Address::parse(bad), Error) << bad;
}

TEST(Key, AnAgentsKeyCannotLeadARun) {
  const ClusterKey cluster = ClusterKey::parse(ClusterKey::generate(), "test");
  const ClusterKey agent = ClusterKey::parse(cluster.agent_text(), "test");
  EXPECT_EQ(agent.coordinator_public, cluster.coordinator_public);
  EXPECT_EQ(agent.agent_public, cluster.agent_public);
  EXPECT_FALSE(agent.coordinator_secret);
  EXPECT_THROW(ClusterKey::parse("password", "test"), Error);
}

TEST(Key, AStoredKeyKeepsItsMeaning) {
  EXPECT_EQ(ClusterKey::parse("coord-cluster-key-1 " + std::string(64, '7') + "\r\n", "test").agent_text(),
            "coord-agent-key-1 192b6f74d60a05c9fbce6585c4a9ad735791fb79fa111faacbc3ac871e647422 "
            "a132fd23d7e4af8ee005153d876861016e7f4143c607a8f00bf451b9193e37c4\n");
}

}  // namespace
}  // namespace coord::wire
