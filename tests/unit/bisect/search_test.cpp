#include "coordinator/bisect/search.hpp"

#include <algorithm>
#include <functional>
#include <random>

#include <gmock/gmock.h>

namespace coord::bisect {
namespace {

using ::testing::ElementsAre;
using Fails = std::function<bool(const Tests& earlier, const std::string& place)>;

class ModelRunner : public TrialRunner {
 public:
  ModelRunner(int gpus, Fails fails) : fails_(std::move(fails)) {
    for (int gpu = 0; gpu < gpus; ++gpu) slots_.push_back("GPU " + std::to_string(gpu));
  }

  Strings slots() override { return slots_; }
  void run(Round& round) override {
    for (Trial& trial : round.trials) {
      const Strings& places = trial.places.empty() ? slots_ : trial.places;
      trial.place = places[turn_++ % places.size()];
      trial.seen = fails_(trial.earlier, trial.place) ? Seen::failed : Seen::passed;
      if (trial.seen == Seen::failed && round.ends_at_a_failure) return;
    }
  }

 private:
  Strings slots_;
  Fails fails_;
  std::size_t turn_ = 0;
};

Finding search_among(std::size_t tests, int gpus, Fails fails) {
  ModelRunner runner(gpus, std::move(fails));
  return search(tests, runner);
}

Fails after_all_of(const Tests& spoilers) {
  return [=](const Tests& earlier, const std::string&) { return std::ranges::includes(earlier, spoilers); };
}

TEST(Bisect, FindsOneTestAmong3000InAtMost15Rounds) {
  for (const std::size_t spoiler : {0, 1, 1499, 1500, 2718, 2999}) {
    for (const auto& [gpus, most_rounds] : {std::pair{1, 15}, {2, 15}, {8, 6}, {64, 4}}) {
      const Finding found = search_among(3000, gpus, after_all_of({spoiler}));
      EXPECT_EQ(found.cause, Cause::earlier_tests);
      EXPECT_THAT(found.earlier, ElementsAre(spoiler));
      EXPECT_LE(found.rounds, most_rounds);
    }
  }
}

TEST(Bisect, FindsTestsThatSpoilOnlyTogether) {
  for (const Tests& spoilers : std::vector<Tests>{{0, 1}, {0, 2999}, {1499, 1500}, {7, 800, 2000}}) {
    for (const int gpus : {1, 3, 16}) {
      const Finding found = search_among(3000, gpus, after_all_of(spoilers));
      EXPECT_EQ(found.cause, Cause::earlier_tests);
      EXPECT_EQ(found.earlier, spoilers);
    }
  }
}

TEST(Bisect, IsNotMisledByATestThatCleansUp) {
  const Finding found = search_among(100, 2, [](const Tests& earlier, const std::string&) {
    const auto has = [&](std::size_t test) { return std::ranges::binary_search(earlier, test); };
    return has(80) || (has(10) && !has(30));
  });
  EXPECT_THAT(found.earlier, ElementsAre(80));
}

TEST(Bisect, SaysWhenItTakesManyTests) {
  const auto piles_up = [](const Tests& earlier, const std::string&) { return earlier.size() >= 200; };
  EXPECT_EQ(search_among(300, 4, piles_up).cause, Cause::many_earlier_tests);
}

TEST(Bisect, TellsAFailureAloneFromOneOnOneGpuAndFromNone) {
  const Finding everywhere = search_among(50, 4, after_all_of({}));
  EXPECT_EQ(everywhere.cause, Cause::itself);
  EXPECT_TRUE(everywhere.only_on.empty());

  const Finding on_one =
      search_among(50, 4, [](const Tests&, const std::string& place) { return place == "GPU 2"; });
  EXPECT_EQ(on_one.cause, Cause::itself);
  EXPECT_THAT(on_one.only_on, ElementsAre("GPU 2"));

  for (const std::size_t tests : {0, 1, 50})
    EXPECT_EQ(search_among(tests, 4, after_all_of({99})).cause, Cause::not_seen);
}

TEST(Bisect, FindsATestThatSpoilsOnOneGpuOnly) {
  for (std::size_t spoiler = 0; spoiler < 40; ++spoiler) {
    const Finding found = search_among(40, 4, [&](const Tests& earlier, const std::string& place) {
      return place == "GPU 0" && std::ranges::binary_search(earlier, spoiler);
    });
    EXPECT_THAT(found.earlier, ElementsAre(spoiler));
    EXPECT_THAT(found.only_on, ElementsAre("GPU 0"));
  }
}

TEST(Bisect, BlamesNeitherATestNorAGpuForChance) {
  for (const double rate : {0.1, 0.3, 0.5}) {
    int blamed = 0;
    int called_random = 0;
    for (unsigned seed = 0; seed < 500; ++seed) {
      std::mt19937 random(seed);
      const Finding found = search_among(30, 1 << (seed % 4), [&](const Tests&, const std::string&) {
        return std::bernoulli_distribution(rate)(random);
      });
      called_random += found.cause == Cause::chance ? 1 : 0;
      blamed += found.cause != Cause::chance && found.cause != Cause::not_seen ? 1 : 0;
    }
    EXPECT_LE(blamed, 2) << rate;
    EXPECT_GE(called_random, rate < 0.2 ? 400 : 490) << rate;
  }
}

}  // namespace
}  // namespace coord::bisect
