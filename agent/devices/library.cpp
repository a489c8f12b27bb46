#include "agent/devices/library.hpp"

#include <algorithm>
#include <csignal>
#include <thread>

#include <dlfcn.h>
#include <fmt/core.h>

#include "common/base/environment.hpp"

namespace coord::devices {
namespace {

/// Unlike that of `std::async`, this future can be dropped while the work goes on.
template <class Work>
auto start_detached(Work work) {
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto result = task.get_future();
  // The thread and any that the library starts inherit this mask, so none takes the agent's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(std::move(task)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

template <class Result>
bool ready_within(const std::future<Result>& result, Seconds limit) {
  constexpr Seconds without_overflow{1e6};
  return result.wait_for(std::min(limit, without_overflow)) == std::future_status::ready;
}

}  // namespace

std::shared_ptr<Library> Library::open(const Strings& files) {
  auto library = std::make_shared<Library>();
  for (const std::string& file : files) {
    library->handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    library->file_ = file;
    if (library->handle_) return library;
  }
  return nullptr;
}

std::optional<Listing> Library::consult(const Strings& files, Lister list, Seconds limit, Strings& warnings) {
  const auto library = open(files);
  if (!library) return std::nullopt;
  library->reading_limit_ = std::min(limit, Seconds{5});
  auto listing = start_detached([library, list] { return list(*library); });
  if (ready_within(listing, limit)) return listing.get();
  warnings.push_back(
      fmt::format("{} gave no answer in {}, so device memory and faults are not watched. "
                  "If it is only slow, raise --library-timeout",
                  library->file(), format_duration(limit)));
  return std::nullopt;
}

Sensor Library::sensor(std::function<Reading(const Library&)> read) {
  return [self = shared_from_this(), read = std::move(read)] {
    const std::lock_guard lock(self->mutex_);
    if (self->pending_.valid() && !ready_within(self->pending_, Seconds{})) return Reading{};
    // The future keeps its task, so a task that held the library would keep it for ever.
    self->pending_ = start_detached([library = std::weak_ptr(self), read] {
      const auto alive = library.lock();
      return alive ? read(*alive) : Reading{};
    });
    return ready_within(self->pending_, self->reading_limit_) ? self->pending_.get() : Reading{};
  };
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

Strings rocm_files(std::string_view name, std::initializer_list<int> versions) {
  Strings files;
  for (const std::string& folder : {std::string(), env_value("ROCM_PATH").value_or("/opt/rocm") + "/lib/"}) {
    files.push_back(fmt::format("{}lib{}.so", folder, name));
    for (const int version : versions) files.push_back(fmt::format("{}lib{}.so.{}", folder, name, version));
  }
  return files;
}

}  // namespace coord::devices
