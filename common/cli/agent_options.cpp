#include "common/cli/agent_options.hpp"

#include "common/base/files.hpp"

namespace coord::cli {

OptionGroup offer_options() {
  return {
      "Devices and slots",
      {
          {"slots", "N", "Slots for jobs without a GPU (default: the cores left over)", 'j'},
          {"slots-per-gpu", "N", "Workers that share a GPU (default: 1)"},
          {"arch", "PATTERN", "Offer only GPUs of this architecture, such as gfx94*", 0, Arity::repeated},
          {"devices", "LIST", "Offer only these GPUs, such as 0,2-3"},
          {"one-per-arch", "", "Offer one GPU of each architecture"},
          {"confine", "env|namespace",
           "With namespace, a worker cannot open other GPUs' files (default: env)"},
          {"no-proof", "", "Do not try each GPU with its vendor's runtime before it gets work"},
          {"no-bind", "", "Do not bind workers to the cores near their GPUs"},
          {"clean-timeout", "TIME", "How long a job's device memory may take to be freed (default: 30s)"},
          {"library-timeout", "TIME", "How long a GPU vendor's library may take to answer (default: 15s)"},
          {"topology", "FILE", "Detect from an hwloc XML capture"},
          {"kfd", "DIR", "Detect from a copy of the KFD topology"},
          {"dev", "DIR", "Look for device files here instead of /dev"},
      }};
}

Strings forwarded_offer_options(const Arguments& arguments) {
  Strings words;
  for (const Option& option : offer_options().options) {
    if (option.value.empty()) {
      if (arguments.flag(option.name)) words.push_back("--" + option.name);
      continue;
    }
    const bool is_path = option.value == "FILE" || option.value == "DIR";
    for (const std::string& text : arguments.list(option.name)) {
      words.push_back("--" + option.name + "=" + (is_path ? fs::absolute(text).string() : text));
    }
  }
  return words;
}

}  // namespace coord::cli
