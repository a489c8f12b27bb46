#include "coordinator/report/embedded.hpp"

#include <map>

namespace coord::report {

std::string_view embedded_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "page.inc"
#include "scripts.inc"
  };
  return files.at(name);
}

}  // namespace coord::report
