#include <gmock/gmock.h>

#include "coordinator/launch/hosts.hpp"
#include "coordinator/launch/kubernetes/manifest.hpp"
#include "coordinator/launch/launcher.hpp"
#include "coordinator/launch/process.hpp"
#include "coordinator/launch/slurm/srun_command.hpp"
#include "coordinator/launch/slurm/step.hpp"

namespace coord::launch {
namespace {

using testing::ElementsAre;

LaunchOptions typed(const std::map<std::string, std::string>& options) {
  cli::Arguments arguments;
  for (const auto& [name, value] : options) arguments.options[name] = {{value}, "--" + name};
  return cli::parse<LaunchOptions>(arguments);
}

TEST(Options, ChooseTheKindAndTheNumberOfNodes) {
  EXPECT_EQ(chosen_kind(typed({})), Kind::plain);
  EXPECT_EQ(chosen_kind(typed({{"nodes", "2"}})), Kind::none);
  EXPECT_EQ(chosen_kind(typed({{"hosts", "a"}})), Kind::ssh);
  EXPECT_EQ(node_count(typed({{"hosts", "a, b,a,"}})), 2);
  EXPECT_EQ(node_count(typed({{"hosts", "a,b"}, {"nodes", "1"}})), 1);
  EXPECT_THROW(node_count(typed({{"hosts", "a,b"}, {"nodes", "3"}})), Error);
  EXPECT_THROW(node_count(typed({{"launcher", "ssh"}})), Error);
}

TEST(Options, OfAnotherLauncherAreRefusedOnlyIfTyped) {
  LaunchOptions options = typed({{"launcher", "local"}, {"srun-arg", "--exclusive"}});
  EXPECT_THROW(chosen_kind(options), Error);
  options.srun_args.origin = "coord.toml:3: srun-arg";
  EXPECT_EQ(chosen_kind(options), Kind::local);
}

TEST(Hosts, AreNeverOptionsOrShellWords) {
  for (const char* name : {"-v", "me@-v", "a b", "a;b", "$(a)", "`a`", "a\nb", "'a'"}) {
    EXPECT_THROW(chosen_hosts(typed({{"hosts", name}})), Error) << name;
  }
  EXPECT_THAT(chosen_hosts(typed({{"hosts", "me@gpu-1.lan,ssh://b:22,fd00::1"}})),
              ElementsAre("me@gpu-1.lan", "ssh://b:22", "fd00::1"));
}

TEST(Hosts, MayHaveSlurmsRangesAndSlotCounts) {
  EXPECT_THAT(chosen_hosts(typed({{"hosts", "n[07,09-10],ci@r[1-2]n[9-10].lan:8,n07:8"}})),
              ElementsAre("n07", "n09", "n10", "ci@r1n9.lan", "ci@r1n10.lan", "ci@r2n9.lan", "ci@r2n10.lan"));
  for (const char* list : {"n[", "n[]", "n]", "n[3-1]", "n[a-b]", "n[1--2]", "n[[1]]", "-[1]", "n:22",
                           "n:2222", "n[0-9223372036854775807]", "n[1-200][1-200]"}) {
    EXPECT_THROW(chosen_hosts(typed({{"hosts", list}})), Error) << list;
  }
}

TEST(Hosts, AreReadFromAFileAsPeopleWriteIt) {
  const TempFolder folder;
  const std::string file = folder.path() / "hosts";
  write_file(file, "# Rack 1\r\n a \r\n\r\nb\tslots=8 max_slots=8\rc,d # spare");
  EXPECT_THAT(chosen_hosts(typed({{"host-file", file}})), ElementsAre("a", "b", "c", "d"));
  write_file(file, "a\nb c\n");
  EXPECT_THAT(
      [&] {
        chosen_hosts(typed({{"host-file", file}}));
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("hosts:2: 'b c' is not a host")));
}

TEST(Addresses, ForAllInterfacesStartWithTheHostName) {
  EXPECT_EQ(reachable_addresses({.host = "10.0.0.1", .port = 9}).size(), 1);
  const auto addresses = reachable_addresses({.host = "*", .port = 9});
  EXPECT_EQ(addresses.at(0).host, host_name());
  for (const wire::Address& address : addresses) {
    EXPECT_EQ(address.port, 9);
    EXPECT_NE(address.host, "127.0.0.1");
  }
}

TEST(Slurm, TimeLeftIsReadAsSqueuePrintsIt) {
  EXPECT_EQ(parse_time_left("4:59"), Seconds(299));
  EXPECT_EQ(parse_time_left("2-01:00:00"), std::chrono::hours(49));
  for (const char* text : {"UNLIMITED", "NOT_SET", "INVALID", ""}) EXPECT_EQ(parse_time_left(text), never);
}

TEST(Slurm, ALaterRequestKeepsTheUsersExclusions) {
  const ProcessOptions srun = srun_process({}, {1, 3}, {"n1"}, typed({{"srun-arg", "-xbad[1-2]"}}));
  EXPECT_THAT(srun.command, testing::IsSupersetOf({"--nodes=1-3", "--exclude=n1,bad[1-2]"}));
}

TEST(Kubernetes, ATemplatesOtherContainersEndWithTheAgentAndItsOwnSharedMemoryStays) {
  const Json pod = Json::parse(R"({"kind": "PodTemplate", "template": {"spec": {"containers": [
      {"image": "own", "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}, {"name": "proxy"}]}}})");
  const Json job = Manifest(pod, {.command = {"coord-agent", "--workdir=/$(a)"}}, "run").job("run", 2);
  const Json& spec = job["spec"]["template"]["spec"];
  ASSERT_EQ(spec["containers"].size(), 1);
  EXPECT_EQ(spec["containers"][0]["image"], "own");
  EXPECT_EQ(spec["containers"][0]["args"][1], "--workdir=/$$(a)");
  EXPECT_EQ(spec["initContainers"][0]["restartPolicy"], "Always");
  EXPECT_FALSE(spec.contains("volumes"));
}

TEST(Process, GetsItsInputAndGivesSafeLinesWithItsStatus) {
  Process process({.command = {"sh", "-c", R"(read -r key; echo "$key"; printf '\n\033[2J' >&2; exit 2)"},
                   .input = "secret\n",
                   .guarded = true});
  process.child().wait();
  const Process::Progress progress = process.take_progress();
  EXPECT_THAT(progress.lines, ElementsAre("secret", "\\x1b[2J"));
  EXPECT_EQ(progress.status.value().code(), 2);
  EXPECT_FALSE(process.take_progress().status);
}

}  // namespace
}  // namespace coord::launch
