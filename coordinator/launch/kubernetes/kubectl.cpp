#include "coordinator/launch/kubernetes/kubectl.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::launch {
namespace {

constexpr Seconds longest_call{60};
constexpr Seconds longest_cleanup{45};
constexpr int lifeline_fd = 3;

constexpr auto cleanup_script = R"sh(exec >/dev/null 2>&1; trap '' HUP INT TERM
names=$(cat); [ -n "$names" ] || exit 0
for try in 1 2 3; do "$@" delete --ignore-not-found --cascade=foreground --timeout=40s $names && exit; sleep 2; done)sh";

/// Not a file, which a secret might outlive this process in.
Fd memory_file(const std::string& bytes) {
  Fd file(::memfd_create("kubectl", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), bytes)) throw Error("cannot prepare kubectl's input: {}", errno_text());
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Json run_kubectl(Strings command, const std::string& input, std::map<int, int> fds) {
  const Fd file = memory_file(input);
  fds[STDIN_FILENO] = file.get();
  command.emplace_back("--output=json");
  const Captured result = capture({.command = std::move(command), .fds = std::move(fds)}, longest_call);
  if (!result.status) throw Error("kubectl did not answer within {}", format_duration(longest_call));
  if (!result.ok()) {
    Strings lines = split_lines(trim(result.err));
    // Its log lines, such as "E0102 10:00:00.000000 7 memcache.go:265] ...", only repeat the last.
    std::erase_if(lines,
                  [](const std::string& line) { return line.starts_with('E') && contains(line, ".go:"); });
    throw Error("{}", lines.empty() ? "kubectl " + result.status->describe()
                                    : printable(head_and_tail(join(lines, " "), 1000)));
  }
  Json answer = Json::parse(result.out, nullptr, false);
  if (!answer.is_object()) throw Error("kubectl's answer is not JSON");
  return answer;
}

}  // namespace

const Json& field(const Json& object, const std::string& pointer) {
  static const Json nothing;
  const Json::json_pointer path(pointer);
  return object.contains(path) ? object.at(path) : nothing;
}

std::string text_field(const Json& object, const std::string& pointer) {
  const Json& value = field(object, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

Kubectl::Kubectl() : command_{"kubectl"} {
  // In a pod there is no context, and most options would make kubectl ignore the pod's service account.
  const Captured context = capture({.command = {"kubectl", "config", "current-context"}}, longest_call);
  if (context.ok()) command_.push_back(fmt::format("--context={}", trim(context.out)));
}

Kubectl::~Kubectl() {
  lifeline_.writer.close();
  if (guard_) guard_->wait(longest_cleanup);
}

Json Kubectl::parse(const std::string& text) const {
  const Fd file = memory_file(text);
  return run_kubectl(
      {"kubectl", "patch", "--local", "--filename=-", "--type=merge", "--patch-file=/dev/fd/3"},
      R"({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "template"}})", {{3, file.get()}});
}

void Kubectl::try_out(const Json& object) {
  namespace_ = text_field(ask({"create", "--dry-run=server", "--filename=-"}, compact_json(object)),
                          "/metadata/namespace");
  command_.push_back("--namespace=" + namespace_);
  Strings guard{"/bin/sh", "-c", cleanup_script, "coord-guard"};
  guard.insert(guard.end(), command_.begin(), command_.end());
  guard_.emplace(ChildOptions{.command = guard, .fds = {{STDIN_FILENO, lifeline_.reader.get()}}});
}

Json Kubectl::create(const Json& object) {
  write_all(lifeline_.writer.get(), fmt::format("{}/{}\n", to_lower(text_field(object, "/kind")),
                                                text_field(object, "/metadata/name")));
  Strings command = command_;
  command.insert(command.end(), {"create", "--filename=-"});
  // kubectl holds the lifeline too, so that nothing is deleted before it is created.
  return run_kubectl(std::move(command), compact_json(object), {{lifeline_fd, lifeline_.writer.get()}});
}

Json Kubectl::ask(Strings words, const std::string& input) const {
  words.insert(words.begin(), command_.begin(), command_.end());
  return run_kubectl(std::move(words), input, {});
}

}  // namespace coord::launch
