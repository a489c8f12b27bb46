#include "coordinator/terminal/causes.hpp"

#include "coordinator/analysis/signature.hpp"
#include "coordinator/terminal/style.hpp"

namespace coord::terminal {

std::string short_line(std::string_view headline) {
  constexpr std::size_t longest = 240;
  return cut_end(one_line(headline), longest);
}

std::string headline_of(const Result& result) { return short_line(analysis::headline_of(result)); }

std::string describe_fault(const event::Fault& fault) {
  if (fault.text.starts_with(fault.node)) return fault.text;
  std::string device = fault.device ? fmt::format(", GPU {}", fault.device->index) : "";
  if (fault.device && !fault.device->pci.empty()) device += fmt::format(" ({})", fault.device->pci);
  return fmt::format("{}{}: {}", fault.node, device, fault.text);
}

}  // namespace coord::terminal
