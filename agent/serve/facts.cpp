#include "agent/serve/facts.hpp"

#include <sys/utsname.h>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::serve {

std::string system_release() {
  constexpr std::string_view key = "PRETTY_NAME=";
  Strings parts;
  for (const std::string& line : split_lines(try_read_file("/etc/os-release").value_or(""))) {
    if (line.starts_with(key)) parts.push_back(replace_all(line.substr(key.size()), "\"", ""));
  }
  if (utsname system{}; ::uname(&system) == 0) parts.push_back(std::string("Linux ") + system.release);
  return join(parts, ", ");
}

}  // namespace coord::serve
