#include "coordinator/launch/kubernetes/kubectl.hpp"

#include <algorithm>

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

std::string complaint_in(const Captured& result) {
  if (!result.status) return "kubectl did not answer within " + format_duration(longest_call);
  Strings lines = split_lines(trim(result.err));
  // Its log lines, such as "E0102 10:00:00.000000 7 memcache.go:265] ...", only repeat the last.
  std::erase_if(lines,
                [](const std::string& line) { return line.starts_with('E') && contains(line, ".go:"); });
  return lines.empty() ? "kubectl " + result.status->describe()
                       : printable(head_and_tail(join(lines, " "), 1000));
}

/// Reads only the kubeconfig.
Captured ask_config(const Strings& words) {
  Strings command{"kubectl", "config"};
  command.insert(command.end(), words.begin(), words.end());
  return capture({.command = std::move(command)}, longest_call);
}

bool is_in_pod() { return !env_value("KUBERNETES_SERVICE_HOST").value_or("").empty(); }

/// As kubectl judges it.
bool has_service_account() {
  std::error_code ignored;
  return is_in_pod() && fs::exists("/var/run/secrets/kubernetes.io/serviceaccount/token", ignored);
}

/// Without a cluster kubectl would try localhost:8080, and complain of that.
[[noreturn]] void refuse_context(const std::string& context, const Captured& view) {
  const std::string files = printable(env_value("KUBECONFIG").value_or("~/.kube/config"));
  const Captured listed = ask_config({"get-contexts", "--output=name"});
  if (!listed.ok())
    throw Error("kubectl cannot read {}: {}. Mend it, or name another with KUBECONFIG", files,
                complaint_in(listed));
  const std::string choices = printable(head_and_tail(join(split_lines(trim(listed.out)), ", "), 400));
  const std::string way_forward =
      !choices.empty() ? fmt::format("Choose one of {} with `kubectl config use-context NAME`", choices)
      : is_in_pod()    ? "Mount this pod's service account token, or name a kubeconfig with KUBECONFIG"
                    : "Name your cluster's kubeconfig with KUBECONFIG, or run coord in a pod of the cluster";
  if (context.empty()) throw Error("kubectl has no current context in {}. {}", files, way_forward);
  throw Error("kubectl's current context '{}' in {} leads to no cluster ({}). {}", printable(context), files,
              complaint_in(view), way_forward);
}

/// For a first request that has failed. Empty if the object itself is at fault.
std::string way_forward_from(const std::string& complaint) {
  const auto says = [&](const Strings& signs) {
    return std::ranges::any_of(signs, [&](const std::string& sign) { return contains(complaint, sign); });
  };
  if (says({"Unauthorized", "must be logged in", "provide credentials", "getting credentials"}))
    return ". Log in to the cluster again";
  if (says({"Unable to connect", "was refused", "dial tcp", "did not answer"}))
    return ". Check the context and the way to its cluster with `kubectl cluster-info`";
  if (says({"cannot create resource"}))
    return ". Ask for the permissions in coord's examples/kubernetes/role.yaml";
  if (says({"namespaces \""}))
    return ". Create that namespace, or choose another in the context or the pod template";
  return "";
}

Json run_kubectl(Strings command, const std::string& input, std::map<int, int> fds) {
  const Fd file = memory_file(input);
  fds[STDIN_FILENO] = file.get();
  command.emplace_back("--output=json");
  const Captured result = capture({.command = std::move(command), .fds = std::move(fds)}, longest_call);
  if (!result.ok()) throw Error("{}", complaint_in(result));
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
  const Captured current = ask_config({"current-context"});
  const std::string context(current.ok() ? trim(current.out) : "");
  // In a pod there is no context, and most options would make kubectl ignore the pod's service account.
  if (context.empty() && has_service_account()) return;
  if (const Captured view = ask_config({"view", "--minify"}); !view.ok()) refuse_context(context, view);
  if (!context.empty()) command_.push_back("--context=" + context);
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
  try {
    namespace_ = text_field(ask({"create", "--dry-run=server", "--filename=-"}, compact_json(object)),
                            "/metadata/namespace");
  } catch (const Error& error) {
    throw Error("{}{}", error.what(), way_forward_from(error.what()));
  }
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
