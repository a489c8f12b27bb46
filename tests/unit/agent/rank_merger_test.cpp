#include "agent/jobs/ranks/rank_merger.hpp"

#include <gmock/gmock.h>

namespace coord::jobs::ranks {
namespace {

/// One rank on each of two nodes, both in their first test.
class RankMergerTest : public testing::Test {
 protected:
  RankMergerTest() {
    for (const int node : {0, 1}) {
      tell(node, news::Joined{"rank " + std::to_string(node), {.number = node, .size = 1}});
      say(node, runners::event::Collected{.cases = {{.id = "t"}}});
      say(node, runners::event::ListFixed{1});
    }
    for (const int node : {0, 1}) say(node, runners::event::TestBegan{0});
    merger_.take_effects();
  }

  void tell(int node, News news) {
    merger_.on_news(node, std::move(news), Seconds(0));
    merger_.on_time(Seconds(0));
  }
  void say(int node, const runners::WorkerEvent& event) { tell(node, news::Said{0, runners::encode(event)}); }

  const runners::event::TestEnded failure_{
      .result = {.outcome = Outcome::failed, .message = "connection reset"}};
  const msg::Assign assign_{.node_count = 2};
  RankMerger merger_{assign_};
};

TEST_F(RankMergerTest, AFailureIsHeldBackForAsLongAsAnotherNodeIsSilent) {
  say(0, failure_);
  merger_.on_time(RankMerger::grace);
  tell(0, news::Ended{});
  merger_.on_time(Seconds(1000));
  const auto effects = merger_.take_effects();
  ASSERT_EQ(effects.size(), 1);
  EXPECT_TRUE(std::holds_alternative<order::Stop>(std::get<Order>(effects.front())));
  EXPECT_FALSE(merger_.done());

  tell(1, news::Ended{});
  ASSERT_TRUE(merger_.done());
  EXPECT_EQ(merger_.conclude("during the test")->message, "rank 0: connection reset");
}

TEST_F(RankMergerTest, ACrashIsBlamedEvenIfTheFailureThatItCausedCameFirst) {
  say(0, failure_);
  tell(1, news::Left{0});
  tell(1, news::Ended{.node = "b", .status = 3 << 8, .ranks = {{}}});
  merger_.on_time(RankMerger::grace);
  tell(0, news::Left{0});
  tell(0, news::Ended{});
  const Result result = merger_.conclude("during the test").value();
  EXPECT_EQ(result.message, "rank 1 died during the test; the process on b exited with status 3");
  EXPECT_THAT(result.text, testing::HasSubstr("rank 0 failed\nconnection reset"));
}

TEST(RankIdentity, ASizeThatTheWrapperOnlyInheritedIsNotWaitedFor) {
  const Environment job{{"RANK", "0"}, {"WORLD_SIZE", "8"}};
  EXPECT_EQ(identify_rank(job, job).size, std::nullopt);
  EXPECT_EQ(
      identify_rank({{"RANK", "0"}, {"WORLD_SIZE", "8"}, {"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}, job).size, 2);
}

}  // namespace
}  // namespace coord::jobs::ranks
