#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/child.hpp"
#include "common/model/messages.hpp"

/// Jobs that name no tests before they run: commands.
namespace coord::runners {

struct CommandEnd {
  std::optional<ExitStatus> status;  ///< Nothing if it ran out of time.
  Seconds duration{};
  std::string output;
};

/// "exited with status 3", "was killed by SIGSEGV" or "timed out after 15m00s".
std::string describe_end(const CommandEnd& end, Seconds timeout);

/// The cases of the report at `junit`, if the command wrote one, and otherwise one case for the file. A bad
/// end that no case accounts for is a red case of its own.
std::vector<msg::Reported> judge_command(const msg::Assign& assign, const CommandEnd& end,
                                         const fs::path& junit, bool keep_all_output = true);

}  // namespace coord::runners
