#include "coordinator/suite/ctest/properties.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/model/ctest_start.hpp"

namespace coord::suite {
namespace {

constexpr int whole_gpu = 100;

/// Each project names its own types of resources. Others, such as "cpus", mean nothing without a file of
/// them.
bool is_gpu_type(const std::string& type) {
  return contains(type, "gpu") || type.starts_with("gfx") || type.starts_with("sm_") || type == "cuda" ||
         type == "hip" || type == "sycl";
}

class PropertyReader {
 public:
  explicit PropertyReader(const nlohmann::json& test) {
    for (const nlohmann::json& property : test.value("properties", nlohmann::json::array()))
      values_[property.at("name").get<std::string>()] = property.at("value");
  }

  template <class Type>
  Type get(const char* name, Type otherwise = {}) const {
    return values_.value(name, std::move(otherwise));
  }

  CtestTest test() const {
    const auto after_match = get("TIMEOUT_AFTER_MATCH", nlohmann::json::object());
    const int skip_code = get("SKIP_RETURN_CODE", -1);
    return {.cwd = get<std::string>("WORKING_DIRECTORY"),
            .environment = get<Strings>("ENVIRONMENT"),
            .modifications = get<Strings>("ENVIRONMENT_MODIFICATION"),
            .required_files = get<Strings>("REQUIRED_FILES"),
            .disabled = get<bool>("DISABLED"),
            .pass_expressions = get<Strings>("PASS_REGULAR_EXPRESSION"),
            .fail_expressions = get<Strings>("FAIL_REGULAR_EXPRESSION"),
            .skip_expressions = get<Strings>("SKIP_REGULAR_EXPRESSION"),
            .skip_code = skip_code >= 0 ? std::optional(skip_code) : std::nullopt,
            .will_fail = get<bool>("WILL_FAIL"),
            .timeout_expressions = after_match.value("regex", Strings{}),
            .timeout_after_match = Seconds(after_match.value("timeout", 0.0))};
  }

  /// The percent of a GPU for each that it asks for.
  std::vector<int> gpu_shares() const {
    std::vector<int> shares;
    for (const nlohmann::json& group : get("RESOURCE_GROUPS", nlohmann::json::array())) {
      for (const nlohmann::json& wanted : group.at("requirements")) {
        if (is_gpu_type(wanted.at(".type")))
          shares.push_back(std::clamp(wanted.at("slots").get<int>(), 1, whole_gpu));
      }
    }
    return shares;
  }

 private:
  nlohmann::json values_ = nlohmann::json::object();
};

/// How many GPUs hold all the shares.
int fewest_gpus(std::vector<int> shares) {
  std::ranges::sort(shares, std::greater{});
  std::vector<int> used;
  for (const int share : shares) {
    const auto gpu = std::ranges::find_if(used, [&](int percent) { return percent + share <= whole_gpu; });
    (gpu == used.end() ? used.emplace_back() : *gpu) += share;
  }
  return static_cast<int>(used.size());
}

void add_setting(Settings& settings, const char* key, std::string shown, const char* property,
                 std::function<void(Job&)> apply) {
  settings.values.push_back({key, std::move(shown), fmt::format("CTest's {}", property),
                             [apply = std::move(apply)](JobBuilder& builder) { apply(builder.job); }});
}

/// Without a file of resources `ctest` runs such a test anywhere, so a run that has no GPU at all does too.
void add_gpus(const std::vector<int>& shares, Settings& settings) {
  const int least = fewest_gpus(shares);
  const int most = static_cast<int>(shares.size());
  if (most == 1) {
    add_setting(settings, "part of a GPU", fmt::format("{}%", shares.front()), "RESOURCE_GROUPS",
                [percent = shares.front()](Job& job) { job.needs.gpu_percent = percent; });
  } else if (most > 1) {
    add_setting(settings, "gpus", fmt::format("{{ min = {}, max = {} }}, if the run has any", least, most),
                "RESOURCE_GROUPS", [=](Job& job) {
                  job.needs.gpus = GpuCount::automatic;
                  job.needs.min_gpus = least;
                  job.needs.max_gpus = most;
                });
  }
}

void add_needs(const PropertyReader& properties, Settings& settings) {
  add_gpus(properties.gpu_shares(), settings);
  if (const int count = properties.get("PROCESSORS", 1); count > 1)
    add_setting(settings, "CPU slots", std::to_string(count), "PROCESSORS",
                [=](Job& job) { job.needs.cpu_slots = count; });
  // What a lock guards may be in a folder that the nodes share.
  if (const auto locks = properties.get<Strings>("RESOURCE_LOCK"); !locks.empty())
    add_setting(settings, "run_locks", nlohmann::json(locks).dump(), "RESOURCE_LOCK",
                [=](Job& job) { job.needs.run_locks = locks; });
  if (properties.get<bool>("RUN_SERIAL"))
    add_setting(settings, "exclusive", R"("run")", "RUN_SERIAL", [](Job& job) {
      job.needs.exclusive = Exclusive::node;
      job.needs.whole_run = true;
    });
}

/// Such a test leaves nothing but CTest's file of resources, for which coord has no use. RAPIDS gives the
/// fixture this name, and older versions of CTest do not list the property.
bool only_describes_resources(const PropertyReader& properties) {
  return !properties.get<std::string>("GENERATED_RESOURCE_SPEC_FILE").empty() ||
         properties.get<Strings>("FIXTURES_SETUP") == Strings{"resource_spec"};
}

}  // namespace

CtestEntry read_ctest_entry(const nlohmann::json& test, std::string cannot_start,
                            const CtestDefaults& defaults) {
  const PropertyReader properties(test);
  CtestEntry entry{.labels = properties.get<Strings>("LABELS"),
                   .depends = properties.get<Strings>("DEPENDS"),
                   .fixtures_set_up = properties.get<Strings>("FIXTURES_SETUP"),
                   .fixtures_required = properties.get<Strings>("FIXTURES_REQUIRED"),
                   .fixtures_cleaned_up = properties.get<Strings>("FIXTURES_CLEANUP"),
                   .cost = properties.get<double>("COST")};
  CtestTest own = properties.test();
  own.base = defaults.base;
  own.root = defaults.root;
  own.command = test.value("command", Strings{});
  own.cannot_start = std::move(cannot_start);
  if (const auto bad = bad_modification(own))
    own.cannot_start =
        fmt::format("its ENVIRONMENT_MODIFICATION {} has no operation that CTest knows", json_quote(*bad));
  if (!own.command.empty() &&
      stays_inside(fs::path(own.command.front()).lexically_relative(defaults.base).string()))
    entry.program = fs::path(own.command.front()).lexically_relative(defaults.root);

  if (!own.disabled && own.cannot_start.empty()) add_needs(properties, entry.settings);
  const Seconds stated{properties.get<double>("TIMEOUT")};
  if (const auto timeout = stated > Seconds::zero() ? stated : defaults.timeout) {
    add_setting(entry.settings, "timeout", json_quote(format_duration(*timeout)),
                stated > Seconds::zero() ? "TIMEOUT" : "default",
                [=](Job& job) { job.launch.timeouts.test = *timeout; });
  }
  if (only_describes_resources(properties))
    add_setting(entry.settings, "same_node", "false", "file of resources",
                [](Job& job) { job.same_node = false; });
  if (const auto cost = defaults.costs.find(test.at("name")); cost != defaults.costs.end()) {
    add_setting(entry.settings, "usual time", format_duration(cost->second), "cost data",
                [time = cost->second](Job& job) { job.usual_time = time; });
  }
  add_setting(entry.settings, "test", json_quote(test.at("name").get<std::string>()), "list",
              [own = std::move(own)](Job& job) { job.launch.ctest = own; });
  return entry;
}

}  // namespace coord::suite
