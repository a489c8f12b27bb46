#include "agent/jobs/contexts.hpp"

#include <cstddef>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/jobs/ranks/meeting_place.hpp"
#include "common/base/error.hpp"
#include "common/tree/cache.hpp"

namespace coord::jobs {
namespace {

// Below the ephemeral ports, which any outgoing connection may take, and below PyTorch's own 29500. Suites
// add small offsets to MASTER_PORT, so slots get ports that lie apart.
constexpr int first_port = 10000;
constexpr int port_stride = 4;
constexpr int port_count = 4800;

/// A name in the abstract socket namespace is held host-wide, as a port is, and goes with its process.
Fd claim_port(int port) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = fmt::format("coord-port-{}", port);
  name.copy(&address.sun_path[1], name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return ::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), length) == 0 ? std::move(socket) : Fd();
}

bool is_free_port(int port) {
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  return ::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
}

void empty_folder(const fs::path& folder) {
  std::error_code unreadable;
  const fs::directory_iterator entries(folder, unreadable);
  if (unreadable) {
    tree::remove_tree(folder);
    make_folders(folder);
  }
  for (const auto& entry : entries) tree::remove_tree(entry.path());
}

std::string comma_list(const std::vector<int>& numbers) {
  Strings texts;
  for (const int number : numbers) texts.push_back(std::to_string(number));
  return join(texts, ",");
}

}  // namespace

ReservedPort::ReservedPort() {
  for (int tries = 0; tries < port_count; ++tries) {
    const int port = first_port + (::getpid() + tries) % port_count * port_stride;
    if (Fd claim = claim_port(port); claim && is_free_port(port)) {
      number_ = port;
      claim_ = std::move(claim);
      return;
    }
  }
}

SlotContext::SlotContext(const RunContext& run, const std::string& name)
    : run_(run), tmp_(run.scratch / name), folder_(run.scratch / ("job-" + name)) {}

void SlotContext::tidy() {
  if (is_tidy_) return;
  empty_folder(tmp_);
  empty_folder(folder_);
  is_tidy_ = true;
}

void SlotContext::begin_job() {
  tidy();
  is_tidy_ = false;
}

JobContext SlotContext::job_context(const Launch& launch, const Lease& lease, NodeGroup group) const {
  const bool shares_tmp = launch.ctest && launch.ctest->shares_tmp;
  const fs::path tmp = shares_tmp ? run_.scratch / "all" : tmp_;
  if (shares_tmp) make_folders(tmp);
  JobPlace place{.root = run_.root,
                 .tmp = tmp,
                 .junit = junit(),
                 .gpus = static_cast<int>(lease.devices.size()),
                 .gpu_workers = lease.gpu_workers,
                 .inherited = run_.env,
                 .defaults = {{"OMP_NUM_THREADS", std::to_string(run_.machine.threads(lease))}},
                 .fixed = run_.machine.visibility(lease)};
  place.defaults.merge(run_.machine.allocator_settings(lease));
  if (port_.number() != 0) place.defaults["MASTER_PORT"] = std::to_string(port_.number());
  place.fixed["COORD_NODE"] = run_.node;
  place.fixed["COORD_SLOT"] = std::to_string(lease.slot);
  place.fixed["COORD_GPUS"] = comma_list(lease.devices);
  place.fixed["TMPDIR"] = tmp.string();
  if (group.count > 1) place.defaults.merge(ranks::network_defaults(group.address));
  place.group = std::move(group);
  return {job_start(launch, std::move(place)), run_.machine.confinement(lease)};
}

}  // namespace coord::jobs
