#pragma once

#include "common/cli/options.hpp"

namespace coord::cli {

enum class Confine { by_env, by_namespace };

/// "N" or "auto".
struct SlotsPerGpu {
  int count = 1;
  bool automatic = false;
};
void read_value(const RawValue& raw, SlotsPerGpu& slots);

/// What an agent offers. `coord run` takes these too, for the agents that it starts.
struct OfferOptions {
  std::optional<int> slots;
  SlotsPerGpu slots_per_gpu;
  Strings architectures;
  Given<std::vector<int>> devices;
  bool one_per_arch = false;
  Confine confine = Confine::by_env;
  bool no_proof = false;
  bool no_bind = false;
  Seconds clean_timeout{30};
  Seconds library_timeout{15};
  std::optional<fs::path> topology;
  std::optional<fs::path> kfd;
  Given<fs::path> dev;
  Part part;  ///< The rows of this and the next are in `ServeOptions`, since only an agent takes them.
  Given<Strings> labels;

  Table table();
};

/// The options of `coord-agent`.
struct ServeOptions {
  Strings connect;
  std::optional<std::string> key;
  std::optional<std::string> name;
  std::optional<fs::path> workdir;
  bool once = false;
  bool until_eof = false;
  Seconds connect_timeout = never;
  bool quiet = false;
  OfferOptions offer;

  Table table();
};

/// The values of each key in "KEY=VALUE" texts, of which commas may join several. Throws an `Error`.
std::map<std::string, Strings> label_values(const RawValue& raw);

/// The `OfferOptions` that were given, as words for an agent's command line.
Strings forwarded_offer_options(const Arguments& arguments);

}  // namespace coord::cli
