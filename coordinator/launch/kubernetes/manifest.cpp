#include "coordinator/launch/kubernetes/manifest.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "coordinator/launch/kubernetes/kubectl.hpp"

namespace coord::launch {
namespace {

struct EmbeddedScript {
  std::string_view name;
  std::string_view text;
};
constexpr EmbeddedScript pod_scripts[] = {
#include "pod_scripts.inc"
};

void set_default(Json& object, const char* key, Json value) {
  if (!object.contains(key)) object[key] = std::move(value);
}

/// Kubernetes expands "$(NAME)" in a command, and makes "$" of "$$".
std::string unexpanded(std::string_view word) { return replace_all(word, "$", "$$"); }

/// Any other container would keep the pod, and its GPUs, after the agent has ended.
void make_sidecars(Json& spec) {
  while (spec["containers"].size() > 1) {
    Json sidecar = std::move(spec["containers"][1]);
    spec["containers"].erase(1);
    sidecar["restartPolicy"] = "Always";
    spec["initContainers"].push_back(std::move(sidecar));
  }
}

/// A container's own is 64 MiB, too little for NCCL and for PyTorch's data loaders.
void add_shared_memory(Json& spec) {
  Json& container = spec["containers"][0];
  const Json& mounts = field(container, "/volumeMounts");
  const auto is_shared_memory = [](const Json& mount) {
    return text_field(mount, "/mountPath").starts_with("/dev/shm");
  };
  if (field(spec, "/hostIPC") == true || std::any_of(mounts.begin(), mounts.end(), is_shared_memory)) return;
  container["volumeMounts"].push_back({{"name", "coord-shared-memory"}, {"mountPath", "/dev/shm"}});
  spec["volumes"].push_back({{"name", "coord-shared-memory"}, {"emptyDir", {{"medium", "Memory"}}}});
}

void start_agent_in(Json& container, const Manifest::Agent& agent) {
  if (!agent.image.empty()) container["image"] = agent.image;
  if (text_field(container, "/image").empty()) throw Error("its first container has no image. Give --image");
  set_default(container, "name", "agent");
  // The script has neither "$$" nor "$(NAME)".
  container["command"] = Strings{"bash", "-c", std::string(pod_scripts[0].text), "coord-pod"};
  container["args"] = json_array(agent.command, unexpanded);
  container["terminationMessagePolicy"] = "FallbackToLogsOnError";
  container["env"].push_back(
      {{"name", "COORD_NAME"}, {"valueFrom", {{"fieldRef", {{"fieldPath", "metadata.name"}}}}}});
  if (!agent.source.empty())
    container["env"].push_back({{"name", "COORD_POD_SOURCE"}, {"value", agent.source}});
}

Json exit_rule(const char* action, const std::string& container, const std::vector<int>& codes) {
  return {{"action", action},
          {"onExitCodes", {{"containerName", container}, {"operator", "In"}, {"values", codes}}}};
}

}  // namespace

Manifest::Manifest(Json pod, const Agent& agent, const std::string& run) try {
  const std::string kind = text_field(pod, "/kind");
  if (kind != "Pod" && kind != "PodTemplate")
    throw Error("it is a {}, and must be a Pod or a PodTemplate", kind);
  const std::string name_space = text_field(pod, "/metadata/namespace");
  if (kind == "PodTemplate") pod = Json(field(pod, "/template"));
  for (const auto& [key, value] : pod.items()) {
    if (key != "apiVersion" && key != "kind" && key != "metadata" && key != "spec" && key != "status")
      throw Error("a Pod has no '{}'. Such settings go under 'spec'", key);
  }

  Json& spec = pod_["spec"] = field(pod, "/spec");
  start_agent_in(spec["containers"][0], agent);
  container_ = text_field(spec, "/containers/0/name");
  make_sidecars(spec);
  add_shared_memory(spec);
  spec["restartPolicy"] = "Never";
  // A Service called coord would set COORD_PORT and its like.
  set_default(spec, "enableServiceLinks", false);
  if (!spec.contains("serviceAccountName")) set_default(spec, "automountServiceAccountToken", false);

  Json labels = field(pod, "/metadata/labels");
  labels["app.kubernetes.io/managed-by"] = "coord";
  labels[run_label] = run;
  metadata_["labels"] = labels;
  // Kueue queues the Job, and would queue pods with its labels once more.
  for (const auto& [name, value] : labels.items()) {
    if (!name.starts_with("kueue.x-k8s.io/")) pod_["metadata"]["labels"][name] = value;
  }
  if (const Json& annotations = field(pod, "/metadata/annotations"); !annotations.is_null())
    metadata_["annotations"] = pod_["metadata"]["annotations"] = annotations;
  if (!name_space.empty()) metadata_["namespace"] = name_space;
} catch (const Json::exception&) {
  throw Error("it is not shaped like a Pod: 'containers', 'volumes', 'volumeMounts' and 'env' are lists");
}

Json Manifest::job(const std::string& name, int pods) const {
  Json job{{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"metadata", metadata_}};
  job["metadata"]["name"] = name;
  Json& spec = job["spec"];
  // With an index each, a pod that succeeds frees its place for good, and one that fails is replaced.
  spec["completionMode"] = "Indexed";
  spec["completions"] = pods;
  spec["parallelism"] = pods;
  spec["backoffLimitPerIndex"] = 2;
  spec["podFailurePolicy"]["rules"] = Json::array(
      {{{"action", "Ignore"},
        {"onPodConditions", Json::array({{{"type", "DisruptionTarget"}, {"status", "True"}}})}},
       exit_rule("Ignore", container_, {stopped_status}),
       exit_rule("FailIndex", container_, {static_cast<int>(ExitCode::bad_usage), unreachable_status})});
  // For when the coordinator's whole machine is gone.
  spec["ttlSecondsAfterFinished"] = 30;
  spec["template"] = pod_;
  spec["template"]["spec"]["containers"][0]["env"].push_back(
      {{"name", "COORD_POD_KEY"}, {"valueFrom", {{"secretKeyRef", {{"name", name}, {"key", "key"}}}}}});
  return job;
}

Json Manifest::secret(const std::string& name, const std::string& key) const {
  Json secret{{"apiVersion", "v1"}, {"kind", "Secret"}};
  secret["metadata"] = {{"name", name}, {"labels", field(pod_, "/metadata/labels")}};
  secret["stringData"]["key"] = trim(key);
  return secret;
}

std::string Manifest::queue() const { return text_field(metadata_, "/labels/kueue.x-k8s.io~1queue-name"); }

Seconds Manifest::pod_time_limit() const {
  const Json& limit = field(pod_, "/spec/activeDeadlineSeconds");
  return limit.is_number() ? Seconds(limit.get<double>()) : never;
}

Seconds Manifest::job_time_limit() const {
  return parse_duration(text_field(metadata_, "/labels/kueue.x-k8s.io~1max-exec-time-seconds"))
      .value_or(never);
}

Json owned_by(const Json& owner) {
  return {{"apiVersion", field(owner, "/apiVersion")},
          {"kind", field(owner, "/kind")},
          {"name", field(owner, "/metadata/name")},
          {"uid", field(owner, "/metadata/uid")}};
}

}  // namespace coord::launch
