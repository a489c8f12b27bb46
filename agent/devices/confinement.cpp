#include "agent/devices/confinement.hpp"

#include <map>
#include <set>

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/devices/cores.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace coord::devices {
namespace {

void must(bool worked, std::string_view step, const fs::path& path = {}) {
  if (!worked) throw Error("cannot {}{}: {}", step, path.empty() ? "" : " " + path.string(), errno_text());
}

void write_setting(const char* path, std::string_view text) {
  const Fd file(open(path, O_WRONLY | O_CLOEXEC));
  must(file && write_all(file.get(), text), "write", path);
}

/// The user stays who they are. The powers that the namespace gives end at `exec`.
void enter_user_namespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  must(unshare(CLONE_NEWUSER) == 0, "make a user namespace");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
  write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
}

void show_again(const fs::path& original, const fs::path& place) {
  if (fs::is_symlink(original)) {
    fs::copy_symlink(original, place);
    return;
  }
  if (fs::is_directory(original)) {
    fs::create_directory(place);
  } else {
    must(static_cast<bool>(Fd(open(place.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0600))), "create", place);
  }
  must(mount(original.c_str(), place.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0, "bind", place);
}

/// A `ptmx` that is bound on its own no longer finds its `pts`.
void renew_terminals(const fs::path& dev) {
  fs::create_directory(dev / "pts");
  must(mount("devpts", (dev / "pts").c_str(), "devpts", MS_NOSUID | MS_NOEXEC,
             "newinstance,ptmxmode=0666,mode=620") == 0,
       "mount", dev / "pts");
  fs::create_symlink("pts/ptmx", dev / "ptmx");
}

/// Covers the folder with a copy that lacks `hidden`. They must be absent: ROCr counts any file that opens.
void cover(const fs::path& folder, std::set<std::string> hidden) {
  const Fd beneath(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  must(static_cast<bool>(beneath), "open", folder);
  const fs::path originals = fmt::format("/proc/self/fd/{}", beneath.get());
  constexpr auto flags = MS_NOSUID | MS_NODEV;
  must(mount("tmpfs", folder.c_str(), "tmpfs", flags, "mode=755") == 0, "mount over", folder);
  if (fs::exists(originals / "ptmx")) {
    renew_terminals(folder);
    hidden.insert({"ptmx", "pts"});
  }
  for (const auto& entry : fs::directory_iterator(originals)) {
    const fs::path name = entry.path().filename();
    if (!hidden.contains(name)) show_again(entry.path(), folder / name);
  }
  // NVIDIA's libraries would make the missing files anew.
  must(mount(nullptr, folder.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | flags, nullptr) == 0,
       "write-protect", folder);
}

void hide(const Strings& paths) {
  must(unshare(CLONE_NEWNS) == 0, "make a mount namespace");
  must(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0, "keep mounts to this process");
  std::map<fs::path, std::set<std::string>> by_folder;
  for (const std::string& path : paths)
    by_folder[fs::path(path).parent_path()].insert(fs::path(path).filename());
  try {
    for (const auto& [folder, names] : by_folder) cover(folder, names);
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot copy {}: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace

void enter(const Confinement& confinement) {
  // Binding is only for speed, and fails if the agent's cores have been taken away since it started.
  if (!confinement.cores.empty()) bind_to_cores(confinement.cores);
  if (confinement.hidden.empty()) return;
  if (confinement.user_namespace) enter_user_namespace();
  hide(confinement.hidden);
}

std::optional<std::string> why_impossible(const Confinement& confinement) {
  Pipe reason;
  const pid_t child = fork();
  if (child < 0) return "cannot fork: " + errno_text();
  if (child == 0) {
    try {
      enter(confinement);
      _exit(0);
    } catch (const std::exception& error) {
      write_all(reason.writer.get(), error.what());
      _exit(1);
    }
  }
  reason.writer.close();
  std::string text;
  while (read_some(reason.reader.get(), text) != ReadStatus::closed) {
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (text.empty() && status != 0) return "the process that tried was killed";
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace coord::devices
