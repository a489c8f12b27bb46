#include <gtest/gtest.h>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "common/wire/link_client.hpp"
#include "common/wire/link_server.hpp"

namespace coord::wire {
namespace {

/// A link server with room for one agent, and two agents that want in.
class Link : public testing::Test {
 protected:
  void exchange(LinkClient& agent, const std::string& route) {
    for (const Frame& frame : agent.flush(now)) link_server.receive({route, encode(frame)}, now, heard);
    for (const Packet& packet : link_server.flush(now))
      (packet.route == "a" ? first : second).receive(packet.bytes, now, told);
  }
  void seat_first() {
    first.open({}, now);
    exchange(first, "a");
    heard.clear();
  }

  Seconds now{};
  LinkServer link_server{1, Seconds(8)};
  LinkClient first{"first"};
  LinkClient second{"second"};
  std::vector<LinkServerEvent> heard;
  std::vector<LinkEvent> told;
};

TEST_F(Link, AHeartbeatBringsBackALostMessageOnce) {
  seat_first();
  first.send(msg::Started{5});
  const std::vector<Frame> lost = first.flush(now);
  now += Seconds(1);
  exchange(first, "a");
  exchange(first, "a");
  link_server.receive({"a", encode(lost.at(0))}, now, heard);
  ASSERT_EQ(heard.size(), 1U);
  EXPECT_EQ(std::get<msg::Started>(std::get<Heard>(heard[0]).message).attempt, 5U);
  EXPECT_EQ(first.backlog(), 0U);
}

TEST_F(Link, ASpareAgentTakesTheSeatOfASilentOne) {
  seat_first();
  second.open({}, now);
  exchange(second, "b");
  EXPECT_FALSE(second.established());

  for (int step = 0; step < 9; ++step) link_server.expire(now += Seconds(1), heard);
  second.open({}, now);
  exchange(second, "b");
  EXPECT_EQ(std::get<Gone>(heard.at(0)).node, 0U);
  EXPECT_EQ(std::get<Heard>(heard.at(1)).node, 1U);

  first.send(msg::Started{5});
  exchange(first, "a");
  EXPECT_EQ(heard.size(), 2U);
  EXPECT_TRUE(std::holds_alternative<Lost>(told.at(0)));
}

TEST_F(Link, AStallOfBothEndsIsNoSilence) {
  seat_first();
  now += Seconds(60);
  link_server.expire(now, heard);
  first.expire(now, told);
  EXPECT_TRUE(heard.empty());
  EXPECT_TRUE(told.empty());

  for (int step = 0; step < 4; ++step) first.expire(now += Seconds(1), told);
  EXPECT_TRUE(std::holds_alternative<Lost>(told.at(0)));
}

TEST_F(Link, AMalformedFrameCostsOnlyItsSender) {
  seat_first();
  link_server.receive({"b", "\xC1"}, now, heard);
  EXPECT_TRUE(heard.empty());
  link_server.receive({"a", "\xC1"}, now, heard);
  EXPECT_TRUE(contains(std::get<Gone>(heard.at(0)).reason, "broke the protocol"));
}

TEST_F(Link, BothSidesNameAWrongVersion) {
  const msg::ToCoordinator hello = msg::Hello{.offer = {.name = "gpu7"}, .version = "9.1"};
  const std::string future = encode(Frame{.protocol = 99, .messages = {encode(hello)}});
  link_server.receive({"a", future}, now, heard);
  EXPECT_TRUE(
      contains(std::get<TurnedAway>(heard.at(0)).reason, "gpu7 speaks protocol version 99 (coord 9.1)"));
  first.open({}, now);
  first.receive(future, now, told);
  EXPECT_TRUE(contains(std::get<Refused>(told.at(0)).reason, "protocol version 99"));
}

TEST_F(Link, ADismissedAgentGetsItsLastMessageAndStaysOut) {
  seat_first();
  link_server.send(0, msg::End{"unfit"});
  link_server.dismiss(0);
  exchange(first, "a");
  EXPECT_EQ(std::get<msg::End>(std::get<msg::ToAgent>(told.at(0))).reason, "unfit");
  first.open({}, now);
  exchange(first, "a");
  EXPECT_TRUE(heard.empty());
  EXPECT_TRUE(link_server.empty());
}

TEST_F(Link, AnInvitedAgentIsAdmittedThoughThereIsNoRoom) {
  seat_first();
  link_server.invite("second");
  second.open({}, now);
  exchange(second, "b");
  EXPECT_EQ(std::get<Heard>(heard.at(0)).node, 1U);
}

TEST_F(Link, ANewCoordinatorGetsTheOpenReportsAndAllThatWasNotAcknowledged) {
  seat_first();
  link_server.send(0, msg::Assign{});
  first.send(msg::Reported{.attempt = 1});
  first.send(msg::Finished{1});
  first.send(msg::Reported{.attempt = 2});
  first.send(msg::TestEnded{2, 0});
  exchange(first, "a");
  first.send(msg::TestEnded{2, 1});

  link_server = LinkServer(1, Seconds(8), 1);
  heard.clear();
  exchange(first, "a");
  ASSERT_TRUE(std::holds_alternative<Lost>(told.back()));
  first.send(msg::Finished{2});
  first.open({}, now);
  exchange(first, "a");
  const auto message = [&](std::size_t place) { return std::get<Heard>(heard.at(place)).message; };
  EXPECT_EQ(std::get<msg::Hello>(message(0)).lost_session, "first.1");
  link_server.send(1, msg::HandOver{});
  exchange(first, "a");
  exchange(first, "a");
  EXPECT_FALSE(std::get<msg::Handover>(message(1)).is_over);
  EXPECT_EQ(std::get<msg::Reported>(message(2)).attempt, 2U);
  EXPECT_EQ(std::get<msg::TestEnded>(message(3)).position, 1U);
  EXPECT_EQ(std::get<msg::Finished>(message(4)).attempt, 2U);
  EXPECT_TRUE(std::get<msg::Handover>(message(5)).is_over);
}

TEST_F(Link, ASessionBelongsToTheFirstOfTwoCoordinatorsThatAnswerItsGreeting) {
  LinkServer successor(1, Seconds(8));
  first.open({}, now);
  const Packet greeting{"a", encode(first.flush(now).at(0))};
  link_server.receive(greeting, now, heard);
  exchange(first, "a");
  successor.receive(greeting, now, heard);
  ASSERT_EQ(heard.size(), 2U);

  successor.send(0, msg::Cancel{5});
  for (const Packet& packet : successor.flush(now)) first.receive(packet.bytes, now, told);
  EXPECT_TRUE(told.empty());
  first.send(msg::Started{5});
  successor.receive({"a", encode(first.flush(now).at(0))}, now, heard);
  EXPECT_TRUE(std::holds_alternative<Gone>(heard.at(2)));
}

TEST(Session, TwoEndsWithAGapEachDoNotAnswerOneAnotherForEver) {
  const Seconds now{};
  Session session(Seconds(8), now);
  session.receive({.first = 1}, now);
  EXPECT_TRUE(session.next_frame(now).value().missing);
  session.receive({.first = 1, .missing = true}, now);
  EXPECT_FALSE(session.next_frame(now));
}

TEST_F(Link, AMessageOverTheLimitIsRefusedBeforeItIsSent) {
  seat_first();
  EXPECT_THROW(first.send(msg::Output{0, std::string(limits::message_bytes, 'x')}), Error);
  EXPECT_EQ(first.backlog(), 0U);
}

}  // namespace
}  // namespace coord::wire
