#include "agent/jobs/message_queues.hpp"

#include <thread>

#include <gtest/gtest.h>

namespace coord::jobs {
namespace {

TEST(Inbox, AQueuedAttemptIsRecalledAtOnce) {
  Inbox inbox;
  inbox.post(msg::Assign{.attempt = 1});
  inbox.post(msg::Assign{.attempt = 2});
  EXPECT_EQ(std::get<msg::Released>(inbox.post(msg::Release{.attempt = 1, .count = 3}).value()).count, 0U);
  EXPECT_EQ(std::get<msg::Finished>(inbox.post(msg::Recall{1}).value()).ending, msg::Ending::interrupted);
  EXPECT_EQ(std::get<msg::Assign>(inbox.next().value()).attempt, 2U);
}

TEST(Inbox, NotesReachOnlyTheAttemptThatTheyAreAbout) {
  Inbox inbox;
  EXPECT_FALSE(inbox.post(msg::Cancel{1}));
  EXPECT_FALSE(inbox.post(msg::Select{2}));
  const auto notes = inbox.take_notes(2);
  ASSERT_EQ(notes.size(), 1U);
  EXPECT_TRUE(std::holds_alternative<msg::Select>(notes.front()));
  EXPECT_TRUE(inbox.take_notes(1).empty());
}

TEST(Inbox, ClosingDropsTheQueue) {
  Inbox inbox;
  inbox.post(msg::Assign{});
  inbox.close();
  EXPECT_FALSE(inbox.next());
}

TEST(Outbox, ItHoldsASenderBackAndLosesNothing) {
  constexpr AttemptId count = 40;
  constexpr std::size_t piece = Outbox::capacity_bytes / 4;
  Outbox outbox;
  const std::jthread sender([&] {
    for (AttemptId number = 0; number < count; ++number)
      outbox.send(msg::Output{number, std::string(piece, 'x')});
  });
  for (AttemptId expected = 0; expected < count; std::this_thread::yield()) {
    const auto messages = outbox.take();
    EXPECT_LE(messages.size(), 4U);
    for (const auto& message : messages) EXPECT_EQ(std::get<msg::Output>(message).attempt, expected++);
  }
}

TEST(Outbox, ClosingFreesASenderThatWaits) {
  Outbox outbox;
  outbox.send(msg::Output{.bytes = std::string(Outbox::capacity_bytes, 'x')});
  std::thread sender([&] { outbox.send(msg::Started{}); });
  outbox.close();
  sender.join();
  EXPECT_EQ(outbox.take().size(), 1U);
}

}  // namespace
}  // namespace coord::jobs
