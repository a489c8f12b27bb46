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
                     .file = fmt::format("f{}", number),
                     .timeouts = {.test = Seconds(3)}},
          .needs = random_needs(random, most_gpus),
          .retries = random.between(0, 2),
          .isolate = random.chance(0.1) ? Isolate::test : Isolate::file,
          .split = random.chance(0.2) ? Split::by_class : Split::by_test,
          .split_over = Seconds(1)};
}

Temper random_temper(Random& random, const Job& job, Kind kind) {
  if (random.chance(0.85)) return Temper::passes;
  if (kind == Kind::stormy && random.chance(0.03)) return Temper::resets_hive;
  if (job.launch.collects() && random.chance(0.05)) return Temper::hangs;
  return static_cast<Temper>(random.between(1, 4));
}

/// With `may_depend`, its tests may need each other. Then all pass, as they do in one process.
StoryFile random_file(Random& random, const Job& job, Kind kind, bool may_depend) {
  const bool collects = job.launch.collects();
  const bool depend = may_depend && collects && job.isolate == Isolate::file && random.chance(0.15);
  StoryFile file;
  if (collects && !depend && random.chance(0.3)) file.temper = static_cast<FileTemper>(random.between(1, 8));
  const int count = collects ? random.between(0, random.chance(0.3) ? 40 : 4) : random.between(1, 3);
  const double longest = random.chance(0.3) ? 0.1 : depend ? 1 : 2;
  for (int test = 0; test < count; ++test) {
    Temper temper = depend ? Temper::passes : random_temper(random, job, kind);
    if (depend && test > 0 && random.chance(0.3)) temper = Temper::needs_previous;
    file.tests.push_back({fmt::format("{}::t{:02}", job.file(), test), temper, random.time(0, longest),
                          fmt::format("class{}", test / 5)});
  }
  return file;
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

std::string story_name(const Launch& launch) {
  return launch.selection.all_of.empty() ? launch.file : launch.file + " part";
}

void add_job(Story& story, Random& random, Job job, StoryFile file) {
  Seconds work{};
  for (const StoryTest& test : file.tests) work += test.time;
  story.estimates.push_back({.work = work * (0.3 + 2 * random.fraction()), .known = random.chance(0.5)});
  story.files[story_name(job.launch)] = std::move(file);
  story.plan.jobs.push_back(std::move(job));
}

/// Each file fits a GPU by itself. What is known of it may be true, out of date, or missing.
void tell_of_memory(Story& story, Random& random) {
  constexpr std::uint64_t gib = std::uint64_t{1} << 30U;
  for (Offer& offer : story.offers) {
    offer.packs_gpus = random.chance(0.7);
    offer.slots_per_gpu = random.between(2, 4);
    offer.cores = random.between(1, 16);
    for (Device& device : offer.devices) {
      device.memory_bytes = 16 * gib;
      device.shareable = random.chance(0.9);
    }
  }
  for (std::size_t id = 0; id < story.plan.jobs.size(); ++id) {
    Job& job = story.plan.jobs[id];
    const std::uint64_t bytes = random.between(1, random.chance(0.5) ? 4 : 15) * gib;
    story.files.at(story_name(job.launch)).device_bytes = bytes;
    const Load load{.device_bytes = random.chance(0.6) ? bytes : gib, .busy_percent = random.between(0, 50)};
    if (random.chance(0.1)) job.needs.gpu_memory = load.device_bytes;
    for (const char* arch : {"gfx90a", "gfx942"}) {
      if (random.chance(0.85)) story.estimates[id].gpu_use[arch] = {.load = load, .work = Seconds(1)};
    }
  }
}

/// For a rule that is about the last job's file, and often matches none of its tests.
void add_rule_part(Story& story, Random& random) {
  Job& main = story.plan.jobs.back();
  Job part = main;
  main.launch.selection.none_of = part.launch.selection.all_of = {{.k = "serial"}};
  part.part = 1;
  if (random.chance(0.3)) part.needs.exclusive = Exclusive::node;
  StoryFile file = random.chance(0.5) ? random_file(random, part, story.kind, false) : StoryFile{};
  if (file.tests.empty()) file.temper = FileTemper::sound;
  story.files.at(main.file()).rule_matches = !file.tests.empty();
  add_job(story, random, std::move(part), std::move(file));
}

void tell_of_a_hive(Story& story, Random& random) {
  Offer& offer = story.offers.emplace_back(Offer{.name = "node-0"});
  for (int index = 0; index < 8; ++index) offer.devices.push_back({.index = index, .arch = "gfx942"});
  for (int number = 0; number < 32; ++number) {
    // The culprit's file goes first, so that work is left for all GPUs afterwards.
    Job job{.launch = {.file = fmt::format("f{}", number)},
            .retries = random.between(0, 2),
            .rank = number == 0 ? 1 : 0};
    StoryFile file;
    for (int test = 0; test < 2; ++test) {
      file.tests.push_back({fmt::format("{}::t{:02}", job.file(), test),
                            number == 0 && test == 0 ? Temper::resets_hive : Temper::passes,
                            random.time(1, 2)});
    }
    add_job(story, random, std::move(job), std::move(file));
  }
}

void tell_of_a_crowd(Story& story, Random& random) {
  story.kind = Kind::crowd;
  story.weather = {};
  story.repeat = 1;
  story.first_gpu_is_sick = false;
  story.driver_notices = never;
  story.min_nodes = story.nodes = static_cast<int>(story.offers.size());
  story.plan = {};
  story.estimates.clear();
  for (Offer& offer : story.offers)
    offer = {.name = offer.name, .devices = {{.index = 0, .arch = "gfx942"}, {.index = 1, .arch = "gfx942"}}};
  for (int number = 0; number < 50 * story.nodes; ++number) {
    // The group comes second, when every GPU is busy.
    Job job{.launch = {.file = fmt::format("f{}", number)}, .rank = number <= 2 * story.nodes ? 2 : 0};
    if (number == 0) {
      job.needs = {.gpus = GpuCount::all, .nodes = story.nodes};
      job.rank = 1;
    }
    StoryFile file{.tests = {{job.file() + "::t", Temper::passes, random.time(0.2, 3)}}};
    add_job(story, random, std::move(job), std::move(file));
  }
}

}  // namespace

void Story::add_groups(Random& random) {
  if (nodes == 1) return;
  if (random.chance(0.05)) return tell_of_a_crowd(*this, random);
  // Whichever agents the run takes, they must do.
  const bool all_have_gpus =
      std::ranges::all_of(offers, [](const Offer& offer) { return offer.devices.size() >= 2; });
  for (Job& job : plan.jobs) {
    if (!random.chance(0.4)) continue;
    job.needs.nodes = random.between(2, nodes);
    if (all_have_gpus) continue;
    job.needs.gpus = GpuCount::range;
    job.needs.min_gpus = job.needs.max_gpus = 0;
  }
}

std::size_t StoryFile::index_of(const std::string& id) const {
  return std::ranges::lower_bound(tests, id, {}, &StoryTest::id) - tests.begin();
}

const StoryFile& Story::file_of(const Launch& launch) const { return files.at(story_name(launch)); }

Story::Story(Random& random, bool packs_gpus) : node_timeout(random.time(4, 10)) {
  if (random.chance(0.02)) {
    kind = Kind::hive;
    tell_of_a_hive(*this, random);
    return;
  }
  nodes = random.between(1, 4);
  for (int number = 0; number < nodes; ++number) offers.push_back(random_offer(random, number));
  repeat = random.chance(0.1) ? 2 : 1;
  if (random.chance(0.2)) {
    kind = Kind::coordinator_only;
    weather = {.coordinator_restarts = 0.3 * random.fraction(), .calm_from = random.time(0, 60)};
    if (nodes > 1 && random.chance(0.3)) --nodes;
  } else {
    weather = random_weather(random);
    first_gpu_is_sick = random.chance(0.15);
    if (first_gpu_is_sick && random.chance(0.3)) driver_notices = random.time(0, 20);
  }
  min_nodes = random.chance(0.2) ? random.between(1, nodes) : nodes;

  const bool may_depend = weather.worker_crashes == 0 && !first_gpu_is_sick && repeat == 1;
  for (int number = 0, count = random.between(1, 12); number < count; ++number) {
    Job job = random_job(random, number, first_gpu_is_sick ? 1 : 2);
    StoryFile file = random_file(random, job, kind, may_depend);
    add_job(*this, random, std::move(job), std::move(file));
    if (plan.jobs.back().launch.runner == Runner::pytest && random.chance(0.15)) add_rule_part(*this, random);
  }
  if (packs_gpus) tell_of_memory(*this, random);
}

void Story::make_elastic(Random& random) {
  elastic = kind == Kind::stormy;
  if (elastic && random.chance(0.5)) allocation = random.time(5, 90);
}

}  // namespace coord::sim
