// swarm ADDRESS KEY_FILE AGENTS TESTS_PER_JOB
//
// Plays many one-slot agents, each over a CURVE connection of its own. They run nothing, and answer every job
// with so many passing tests.

#include <algorithm>
#include <array>
#include <deque>

#include <sys/epoll.h>
#include <sys/resource.h>
#include <zmq.hpp>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/wire/address.hpp"
#include "common/wire/key.hpp"
#include "common/wire/link_client.hpp"

namespace {

using namespace coord;

class SyntheticAgent {
 public:
  SyntheticAgent(zmq::context_t& context, const wire::Address& address, const wire::ClusterKey& key,
                 std::size_t number, std::uint32_t tests)
      : socket_(context, zmq::socket_type::dealer), tests_(tests) {
    socket_.set(zmq::sockopt::linger, 1000);
    socket_.set(zmq::sockopt::curve_serverkey, key.coordinator_public);
    socket_.set(zmq::sockopt::curve_publickey, key.agent_public);
    socket_.set(zmq::sockopt::curve_secretkey, key.agent_secret);
    socket_.connect("tcp://" + address.text());
    link_client_.open({.offer = {.name = fmt::format("synthetic-{}", number)}, .version = COORD_VERSION},
                      monotonic_now());
  }

  int fd() const { return socket_.get(zmq::sockopt::fd); }
  bool done() const { return done_; }

  void serve() {
    do {
      std::vector<wire::LinkEvent> events;
      for (zmq::message_t frame; socket_.recv(frame, zmq::recv_flags::dontwait);)
        link_client_.receive(frame.to_string_view(), monotonic_now(), events);
      link_client_.expire(monotonic_now(), events);
      for (const wire::LinkEvent& event : events) {
        if (!std::holds_alternative<msg::ToAgent>(event)) throw Error("the coordinator was lost");
        answer(std::get<msg::ToAgent>(event));
      }
      for (const wire::Frame& frame : link_client_.flush(monotonic_now()))
        socket_.send(zmq::message_t(wire::encode(frame)), zmq::send_flags::dontwait);
    } while ((socket_.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0);  // Its descriptor signals edges only.
  }

 private:
  void answer(const msg::ToAgent& message) {
    std::visit(Overloaded{
                   [&](const msg::Begin&) {
                     link_client_.send(msg::Ready{{.python = "3", .packages = {{"pytest", "9"}}}});
                   },
                   [&](const msg::Verify&) { link_client_.send(msg::Verified{}); },
                   [&](const msg::Assign& attempt) { run(attempt); },
                   [&](const msg::End&) { done_ = true; },
                   [](const auto&) {},
               },
               message);
  }

  void run(const msg::Assign& attempt) {
    const AttemptId id = attempt.attempt;
    link_client_.send(msg::Started{id});
    if (attempt.scope == msg::Scope::all) {
      msg::Collected collected{.attempt = id};
      const std::string classname = file_case(attempt.launch.file).name;
      for (std::uint32_t test = 0; test < tests_; ++test) {
        const std::string name = fmt::format("test_synthetic[{}]", test);
        collected.cases.push_back({attempt.launch.file + "::" + name, classname, name});
      }
      link_client_.send(std::move(collected));
      for (std::uint32_t test = 0; test < tests_; ++test) {
        link_client_.send(msg::TestBegan{id, test});
        link_client_.send(msg::TestEnded{id, test, {.duration = Seconds(0.001)}});
      }
    }
    link_client_.send(msg::Finished{id});
  }

  zmq::socket_t socket_;
  wire::LinkClient link_client_{random_hex(12)};
  std::uint32_t tests_;
  bool done_ = false;
};

void serve_all(std::deque<SyntheticAgent>& agents) {
  const Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  for (SyntheticAgent& agent : agents) {
    epoll_event readable{.events = EPOLLIN, .data = {.ptr = &agent}};
    ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, agent.fd(), &readable);
  }
  std::array<epoll_event, 256> ready{};
  for (Seconds next_round{}; !std::ranges::all_of(agents, &SyntheticAgent::done);) {
    if (monotonic_now() >= next_round) {
      next_round = monotonic_now() + Seconds(1);
      for (SyntheticAgent& agent : agents) agent.serve();
      continue;
    }
    const int count =
        ::epoll_wait(epoll.get(), ready.data(), ready.size(), poll_timeout(next_round - monotonic_now()));
    for (int i = 0; i < count; ++i) static_cast<SyntheticAgent*>(ready[i].data.ptr)->serve();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw Error("usage: swarm ADDRESS KEY_FILE AGENTS TESTS_PER_JOB");
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  const auto address = wire::Address::parse(argv[1]);
  const auto key = wire::ClusterKey::load(argv[2]);
  const std::size_t count = std::stoul(argv[3]);
  zmq::context_t context(1, static_cast<int>(count) + 8);
  std::deque<SyntheticAgent> agents;
  while (agents.size() < count)
    agents.emplace_back(context, address, key, agents.size(), std::stoul(argv[4]));
  serve_all(agents);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "swarm: {}\n", error.what());
  return 1;
}
