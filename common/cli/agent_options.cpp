#include "common/cli/agent_options.hpp"

namespace coord::cli {

constexpr int most_slots = 4096;

void read_value(const RawValue& raw, SlotsPerGpu& slots) {
  const std::string text = to_lower(trim(raw.texts.back()));
  slots.automatic = text == "auto";
  if (slots.automatic) return;
  if (parse_integer(text).value_or(0) < 1) raw.refuse("auto or a whole number from 1 up");
  read_value(raw, slots.count, 1, most_slots);
}

Table OfferOptions::table() {
  const Choices<Confine> ways{
      {"auto", Confine::by_env}, {"env", Confine::by_env}, {"namespace", Confine::by_namespace}};
  return {
      {"Devices and slots",
       {
           {"slots", "N", "Slots for jobs without a GPU (default: the cores left over)",
            Member(&slots, 1, most_slots), 'j'},
           {"slots-per-gpu", "N", "Workers that share a GPU, or auto for as many as fit (default: 1)",
            &slots_per_gpu},
           {"arch", "PATTERN", "Offer only GPUs of this architecture, such as gfx94*", &architectures},
           {"devices", "LIST", "Offer only these GPUs, such as 0,2-3", &devices},
           {"one-per-arch", "", "Offer one GPU of each architecture", &one_per_arch},
           {"confine", "env|namespace",
            "With namespace, a worker cannot open other GPUs' files (default: env)", Member(&confine, ways)},
           {"no-proof", "", "Do not try each GPU with its vendor's runtime before it gets work", &no_proof},
           {"no-bind", "", "Do not bind workers to the cores near their GPUs", &no_bind},
           {"clean-timeout", "TIME", "How long a job's device memory may take to be freed (default: 30s)",
            &clean_timeout},
           {"library-timeout", "TIME", "How long a GPU vendor's library may take to answer (default: 15s)",
            &library_timeout},
           {"topology", "FILE", "Detect from an hwloc XML capture", &topology},
           {"kfd", "DIR", "Detect from a copy of the KFD topology", &kfd},
           {"dev", "DIR", "Look for device files here instead of /dev", &dev},
       }}};
}

Table ServeOptions::table() {
  const Rows own{
      {"connect", "HOST[:PORT]", "Where runs are started; may be repeated", &connect},
      {"key", "FILE", "Either key file, or - for standard input (default: ~/.config/coord/cluster.key)",
       &key},
      {"name", "NAME", "This node's name in reports (default: the host name)", &name},
      {"label", "KEY=VALUE", "What runs may choose this agent by, with --require or `when`", &offer.labels},
      {"workdir", "DIR", "Stands for the folder of coord.toml; with --sync, copies go under it", &workdir},
      {"part", "I/N", "Offer the I-th of N parts of this machine's GPUs and cores", &offer.part},
      {"once", "", "Exit after one run", &once},
      {"until-eof", "", "Exit when standard input closes", &until_eof},
      {"connect-timeout", "TIME", "Exit if no run has taken this agent by then", &connect_timeout},
      {"quiet", "", "Print only warnings and errors", &quiet, 'q'},
  };
  return joined({{{"Serving", own}}, offer.table()});
}

std::map<std::string, Strings> label_values(const RawValue& raw) {
  std::map<std::string, Strings> values;
  for (const std::string& text : raw.texts) {
    for (const std::string& pair : text.empty() ? Strings{text} : split(text, ',')) {
      const std::size_t sign = std::min(pair.find('='), pair.size());
      const std::string key(trim(pair.substr(0, sign)));
      const std::string value(trim(pair.substr(std::min(sign + 1, pair.size()))));
      if (key.empty() || value.empty())
        RawValue{{pair}, raw.origin}.refuse("KEY=VALUE, such as network=infiniband");
      if (std::ranges::count(values[key], value) == 0) values[key].push_back(value);
    }
  }
  return values;
}

Strings forwarded_offer_options(const Arguments& arguments) {
  Strings words;
  for (const Option& option : rows_in(table_of<OfferOptions>())) {
    const RawValue raw = raw_value(option, arguments);
    if (option.value.empty() && raw.is_set()) {
      bool is_on = false;
      read_value(raw, is_on);
      if (is_on) words.push_back(option.dashed());
      continue;
    }
    for (const std::string& text : raw.texts)
      words.push_back(option.dashed() + "=" + (option.takes_path() ? fs::absolute(text).string() : text));
  }
  return words;
}

}  // namespace coord::cli
