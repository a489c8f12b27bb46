#pragma once

#include <vector>

#include "common/cli/command.hpp"
#include "common/wire/key.hpp"

namespace coord::commands {

/// All options of `coord run`. A `[run]` table may set any of them.
std::vector<cli::OptionGroup> run_options();

cli::OptionGroup cluster_options();
/// `--listen` and `--key`.
std::vector<cli::Option> link_options();
/// `--state`, `--history` and `--history-table`.
std::vector<cli::Option> estimate_options();

/// The state folder that `coord run` would use here.
fs::path state_folder_of(const cli::Arguments& arguments);

/// The key of `--key`, or else the default one, which is created if there is none. Tells `say` of both that
/// and of a key that others can read.
wire::ClusterKey load_key(const cli::Arguments& arguments,
                          const std::function<void(const std::string&)>& say);

}  // namespace coord::commands
