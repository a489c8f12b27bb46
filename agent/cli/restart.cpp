#include "agent/cli/restart.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include "agent/serve/agent.hpp"

namespace coord::agent_commands {

Restart::Restart() : words_(split(try_read_file("/proc/self/cmdline").value_or(""), '\0')) {
  if (!words_.empty()) words_.pop_back();  // Each word ends in a zero.
  // The path as it was given, since an upgrade may point a link in it at another release.
  const auto* given = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(*-no-int-to-ptr)
  const bool is_path = given != nullptr && !std::string_view(given).starts_with("/dev/fd/") &&
                       !std::string_view(given).starts_with("/proc/");
  std::error_code unknown;
  program_ = is_path ? fs::absolute(given, unknown) : fs::read_symlink("/proc/self/exe", unknown);
}

void Restart::run() const {
  Strings words = words_;
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execv(program_.c_str(), argv.data());
  serve::complain(fmt::format("cannot restart as {}: {}", program_.string(), errno_text()));
}

}  // namespace coord::agent_commands
