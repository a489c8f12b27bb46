#include "coordinator/store/journal/run_status.hpp"

#include <unistd.h>

#include "common/wire/packing.hpp"

namespace coord::store {
namespace {

fs::path status_in(const fs::path& run) { return run / ".status"; }

}  // namespace

void write_status(const fs::path& run, const RunStatus& status) {
  try {
    write_file(status_in(run), wire::pack(status), fs::perms{0600});
  } catch (const Error&) {
    remove_status(run);
  }
}

void remove_status(const fs::path& run) { ::unlink(status_in(run).c_str()); }

std::optional<RunStatus> read_status(const fs::path& run) {
  try {
    return wire::unpack<RunStatus>(read_file(status_in(run), largest_setting_bytes));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace coord::store
