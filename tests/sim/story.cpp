#include "tests/sim/story.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace coord::sim {
namespace {

Offer random_offer(Random& random, int number) {
  Offer offer{.name = fmt::format("node-{}", number),
              .slots_per_gpu = random.chance(0.2) ? 2 : 1,
              .cpu_slots = random.between(1, 2)};
  const int gpus = random.between(number == 0 ? 2 : 0, 4);
  for (int index = 0; index < gpus; ++index) {
    offer.devices.push_back({.index = index, .arch = index == 3 ? "gfx90a" : "gfx942", .numa = index / 2});
  }
  return offer;
}

/// Whatever it gives fits the first agent, even with one sick GPU if `most_gpus` allows for that.
Needs random_needs(Random& random, int most_gpus) {
  Needs needs;
  if (random.chance(0.15)) needs.gpus = GpuCount::range;
  if (random.chance(0.15))
    needs = {.gpus = GpuCount::range, .min_gpus = most_gpus, .max_gpus = random.between(2, 3)};
  if (random.chance(0.05)) needs.gpus = GpuCount::all;
  if (random.chance(0.1)) needs.exclusive = random.chance(0.5) ? Exclusive::gpu : Exclusive::node;
  if (random.chance(0.1)) needs.locks = {"port"};
  return needs;
}

Job random_job(Random& random, int number, int most_gpus) {
  return {.launch = {.runner = random.chance(0.2) ? Runner::command : Runner::pytest,
                     .file = fmt::format("f{}", number)},
          .needs = random_needs(random, most_gpus),
          .retries = random.between(0, 2),
          .isolate = random.chance(0.1) ? Isolate::test : Isolate::file,
          .split = random.chance(0.2) ? Split::by_class : Split::by_test,
          .split_over = Seconds(1)};
}

Temper random_temper(Random& random) {
  if (random.chance(0.85)) return Temper::passes;
  return static_cast<Temper>(random.between(1, 3));
}

Weather random_weather(Random& random) {
  const auto sometimes = [&](double most) { return random.chance(0.6) ? most * random.fraction() : 0; };
  return {.loss = sometimes(0.3),
          .duplication = sometimes(0.3),
          .longest_delay = Seconds(0.001 + sometimes(1.5)),
          .partitions = sometimes(0.2),
          .agent_restarts = sometimes(0.1),
          .coordinator_restarts = sometimes(0.1),
          .worker_crashes = sometimes(0.1),
          .calm_from = random.time(0, 60)};
}

}  // namespace

Story::Story(Random& random)
    : repeat(random.chance(0.1) ? 2 : 1),
      first_gpu_is_sick(random.chance(0.15)),
      weather(random_weather(random)),
      node_timeout(random.time(4, 10)) {
  for (int number = 0, count = random.between(1, 4); number < count; ++number)
    offers.push_back(random_offer(random, number));

  for (int number = 0, count = random.between(1, 12); number < count; ++number) {
    const Job& job = plan.jobs.emplace_back(random_job(random, number, first_gpu_is_sick ? 1 : 2));
    const int test_count = !job.launch.collects() ? 1 : random.between(0, random.chance(0.3) ? 40 : 4);
    const double longest = random.chance(0.3) ? 0.1 : 2;
    auto& own_tests = tests[job.file()];
    Seconds work{};
    for (int test = 0; test < test_count; ++test) {
      const std::string id = job.launch.collects() ? fmt::format("{}::t{:02}", job.file(), test) : job.file();
      own_tests[id] = {random_temper(random), random.time(0, longest), fmt::format("class{}", test / 5)};
      work += own_tests[id].time;
    }
    estimates.push_back({.work = work * (0.3 + 2 * random.fraction()), .known = random.chance(0.5)});
  }
}

}  // namespace coord::sim
