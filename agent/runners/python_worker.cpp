#include "agent/runners/python_worker.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <mutex>

#include <sys/socket.h>

#include "agent/runners/json_fields.hpp"

namespace coord::runners {
namespace {

struct EmbeddedFile {
  const char* path;
  const char* contents;
};

constexpr std::initializer_list<EmbeddedFile> python_files{
#include "python.inc"
};

constexpr json_fields::Kinds<ServerEvent> server_event_kinds{"Forked", "Exited"};

}  // namespace

PythonWorker::PythonWorker(const fs::path& folder) : script_(fs::absolute(folder) / "coord_start.py") {}

void PythonWorker::write_once() const {
  static std::mutex writing;  // All slots share the package.
  const std::lock_guard lock(writing);
  if (is_written_) return;
  for (const EmbeddedFile& file : python_files) {
    const fs::path path = script_.parent_path() / file.path;
    make_folders(path.parent_path());
    write_file(path, file.contents);
  }
  is_written_ = true;
}

Strings PythonWorker::worker_command(const Strings& python) const { return command(python, "work"); }

Strings PythonWorker::rank_command(const Strings& python, const fs::path& socket) const {
  Strings words = command(python, "rank");
  words.push_back(socket.string());
  return words;
}

Strings PythonWorker::server_command(const Strings& python, Runner runner, const Strings& preload) const {
  Strings words = command(python, runner == Runner::script ? "serve-scripts" : "serve-pytest");
  words.insert(words.end(), preload.begin(), preload.end());
  return words;
}

Strings PythonWorker::facts_command(const Strings& python) const { return command(python, "facts"); }

Strings PythonWorker::command(const Strings& python, const char* role) const {
  write_once();
  Strings words = python;
  words.push_back(script_.string());
  words.emplace_back(role);
  return words;
}

bool request_fork(int control, const JobFds& fds) {
  const std::array<int, 3> numbers{fds.channel, fds.tokens, fds.log};
  char byte = 'j';
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof numbers)> space{};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = space.data();
  message.msg_controllen = space.size();

  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof numbers);
  std::memcpy(CMSG_DATA(header), numbers.data(), sizeof numbers);

  while (sendmsg(control, &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

ServerEvent decode_server_event(std::string_view line) {
  auto event = json_fields::decode_variant<ServerEvent>(line, server_event_kinds);
  // The pid gets signals, and 0 and 1 mean something else to kill().
  const auto* forked = std::get_if<server::Forked>(&event);
  json_fields::expect(forked == nullptr || forked->pid > 1, "a process id");
  return event;
}

PythonFacts decode_python_facts(std::string_view output) {
  const Strings lines = split_lines(output);
  json_fields::expect(!lines.empty(), "Python's version");
  return json_fields::decode<PythonFacts>(lines.back());
}

}  // namespace coord::runners
