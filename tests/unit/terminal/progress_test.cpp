#include <gmock/gmock.h>

#include "tests/unit/terminal/scene.hpp"

namespace coord::terminal::test {
namespace {

/// Every third node is idle, the second is gone, and the first has a failure.
Scene busy_cluster(NodeId nodes) {
  Scene scene;
  for (NodeId node = 0; node < nodes; ++node) scene.join(fmt::format("node-{}", node + 1));
  scene.plan({"distributed/test_collectives.py@nccl", "test_nn.py"});
  scene.test(scene.start(1), "test_red", {failure("no")});
  scene.end(0);
  for (NodeId node = 0; node < nodes; ++node) {
    if (node == 1) scene.play(event::NodeLeft{.node = 1});
    if (node == 1 || node % 3 == 2) continue;
    scene.begin(scene.start(0, node), fmt::format("TestAllReduce::test_sum[float16-{}]", node));
    scene.now += Seconds(1);
    scene.start(0, node, 1);
  }
  scene.now = Seconds(90);
  return scene;
}

std::string view_of(const Scene& scene, Size size) {
  return join(live_view(scene.moment(Seconds(30)), size, {}), "\n") + "\n";
}

}  // namespace

TEST(LiveView, HasALineForEachOfAFewNodes) {
  EXPECT_EQ(view_of(busy_cluster(3), {100, 24}), snapshot(R"(
[==============================>         ] 1/2 jobs  1m30s, about 30s left
0 passed, 1 failed
  node-1  2/2 GPUs     1 test, 1 failed
  node-2  gone         0 tests
  node-3  0/2 GPUs     0 tests
  1m30s  distributed/test_collectives.py::TestAllReduce::test_sum[float16-0]@nccl  (node-1, GPU 0)
  1m29s  distributed/test_collectives.py@nccl (starting)  (node-1, GPU 1)
)"));
}

TEST(LiveView, HasACharacterForEachOfAHundredNodes) {
  EXPECT_EQ(view_of(busy_cluster(100), {60, 14}), snapshot(R"(
[========>  ] 1/2 jobs  1m30s, about 30s left
0 passed, 1 failed
  100 nodes: 66 full #, 33 idle ., 1 gone x
  #x.##.##.##.##.##.##.##.##.##.##.##.##.##.##.##.##.##.##.
  ##.##.##.##.##.##.##.##.##.##.##.##.##.##.#
  1m30s  distributed/tes...float16-0]@nccl  (node-1, GPU 0)
  1m29s  distributed/tes...nccl (starting)  (node-1, GPU 1)
)"));
}

TEST(LiveView, FitsAnyScreen) {
  for (const NodeId nodes : {1, 7, 100}) {
    const Scene scene = busy_cluster(nodes);
    for (const std::size_t columns : {1, 2, 5, 20, 60, 200}) {
      for (const std::size_t rows : {2, 3, 10, 50}) {
        const Strings lines = live_view(scene.moment(), {columns, rows}, {.color = true});
        EXPECT_LE(lines.size(), rows / 2);
        for (const std::string& line : lines) EXPECT_LT(width_of(line), columns) << line;
      }
    }
  }
}

TEST(Progress, WithoutATerminalIsOneLineAndInFullOnRequest) {
  const Scene scene = busy_cluster(1);
  EXPECT_EQ(progress_line(scene.moment(Seconds(30)), {}),
            "RUNNING  1m30s, about 30s left; 1/2 jobs; 0 passed, 1 failed; 1m30s in "
            "distributed/test_collectives.py::TestAllReduce::test_sum[float16-0]@nccl\n");
  EXPECT_EQ(status_text(scene.moment(), {"big.py needs 8 GPUs"}, {}), snapshot(R"(
 STATUS  1m30s; 1/2 jobs; 0 passed, 1 failed
running   1m30s  distributed/test_collectives.py::TestAllReduce::test_sum[float16-0]@nccl  (node-1, GPU 0)
running   1m29s  distributed/test_collectives.py@nccl (starting)  (node-1, GPU 1)
waiting  big.py needs 8 GPUs
)"));
}

TEST(Style, CountsColumnsAndNotBytes) {
  EXPECT_EQ(width_of("\x1b[1;31mé漢\x1b[0m"), 3U);
  EXPECT_EQ(cut_middle("漢字漢字漢字", 8), "漢...字");
  EXPECT_EQ(cut_end("\x1b[32mabcdefgh\x1b[0m", 6), "\x1b[32mabc\x1b[0m...");
}

TEST(Settings, FollowTheTerminalAndTheEnvironment) {
  const auto shown = [](const Environment& environment, Target target) {
    const Settings settings = settings_from({}, environment, target);
    return std::string(settings.style.color ? "color" : "") + (settings.live_view ? "+live" : "");
  };
  EXPECT_EQ(shown({}, Target::terminal), "color+live");
  EXPECT_EQ(shown({{"NO_COLOR", "1"}}, Target::terminal), "+live");
  EXPECT_EQ(shown({{"TERM", "dumb"}}, Target::terminal), "");
  EXPECT_EQ(shown({{"CI", "true"}}, Target::terminal), "color");
  EXPECT_EQ(shown({}, Target::file), "");
  EXPECT_EQ(shown({{"FORCE_COLOR", "1"}}, Target::file), "color");
}

}  // namespace coord::terminal::test
