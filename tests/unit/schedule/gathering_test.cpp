#include <gmock/gmock.h>

#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Job on_nodes(std::string file, int nodes, int rank = 0) {
  return {.launch = {.file = std::move(file)}, .needs = {.nodes = nodes}, .rank = rank};
}

Job ranked_job(std::string file, int rank) {
  return {.launch = {.file = std::move(file)}, .split = Split::no, .rank = rank};
}

TEST(Gathering, AGroupHoldsAllItsPlacesUntilItsLastNodeIsDone) {
  Rig rig({gpu_node(1), gpu_node(1)}, {on_nodes("a", 2, 1), on_nodes("b", 2)});
  EXPECT_THAT(rig.orders(), ElementsAre("0: a on node 1, GPU 0", "0: a on node 0, GPU 0"));
  rig.run_one_test(0, Outcome::passed);
  EXPECT_THAT(rig.orders(), ElementsAre("0: cancel"));
  rig.scheduler->on_message(1, msg::Finished{0, msg::Ending::interrupted}, rig.now);
  rig.scheduler->advance(rig.now);
  EXPECT_THAT(rig.orders(), ElementsAre("1: b on node 1, GPU 0", "1: b on node 0, GPU 0"));
  EXPECT_TRUE(rig.run.jobs[0].ended);
}

TEST(Gathering, OnlyJobsThatEndBeforeTheWaitDoesUseItsFreePlace) {
  Rig rig({gpu_node(1), gpu_node(1)},
          {ranked_job("running", 2), on_nodes("group", 2, 1), ranked_job("long", 0), ranked_job("short", 0)},
          {known(100), known(10), known(200), known(60)});
  EXPECT_THAT(rig.orders(), ElementsAre("0: running on node 0, GPU 0", "1: short on node 1, GPU 0"));
  rig.run_one_test(1, Outcome::passed);
  EXPECT_THAT(rig.orders(), IsEmpty());
  rig.run_one_test(0, Outcome::passed);
  EXPECT_THAT(rig.orders(), ElementsAre(HasSubstr("group"), HasSubstr("group")));
}

TEST(Gathering, ItKeepsNoMoreOfANodeThanItNeeds) {
  Job wide = ranked_job("wide", 2);
  wide.needs = gpus(3, 3);
  Rig rig({gpu_node(3), gpu_node(2)}, {wide, on_nodes("group", 2, 1), ranked_job("a", 0), ranked_job("b", 0)},
          {known(10), known(10), known(200), known(100)});
  EXPECT_THAT(rig.orders(), ElementsAre(HasSubstr("wide on node 0"), "1: a on node 1, GPU 1"));
}

TEST(Gathering, ALostNodeCancelsTheOthersAndTheJobRunsElsewhere) {
  Rig rig({gpu_node(1), gpu_node(1), gpu_node(1)}, {on_nodes("a", 2)});
  rig.collect(0, 2);
  rig.test(0, 0, Outcome::passed);
  rig.orders();
  rig.scheduler->remove_node(1, AttemptEnd::lost, rig.now);
  rig.scheduler->advance(rig.now);
  EXPECT_THAT(rig.orders(), ElementsAre("0: cancel"));
  rig.tell(0, msg::Finished{0, msg::Ending::interrupted});
  EXPECT_THAT(rig.orders(), ElementsAre("1: a t1 on node 2, GPU 0", "1: a t1 on node 0, GPU 0"));
}

TEST(Gathering, ItsNodesHaveGpusOfOneKind) {
  Offer other = gpu_node(1);
  other.devices[0].arch = "gfx90a";
  Rig rig({gpu_node(1), other}, {on_nodes("a", 2)});
  EXPECT_TRUE(rig.scheduler->stranded());
  EXPECT_THAT(rig.scheduler->why_waiting(),
              ElementsAre(HasSubstr("it needs 2 agents at once, with GPUs of one kind, and the run has 1")));
}

}  // namespace
}  // namespace coord::schedule
