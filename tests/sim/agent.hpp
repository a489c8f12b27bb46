#pragma once

#include <optional>

#include "common/wire/uplink.hpp"
#include "coordinator/schedule/model_agent.hpp"
#include "tests/sim/network.hpp"

namespace coord::sim {

/// One life of an agent's process: the real link, around modelled workers.
class Agent : private schedule::Workload {
 public:
  Agent(const Story& story, Random& random, std::size_t machine, int life, Seconds now);

  void receive(std::string_view bytes, Seconds now);
  void advance(Network& network, Seconds now);
  Seconds wake_at() const;

  std::vector<const msg::Assign*> running() const { return workers_->running(); }

 private:
  Seconds startup(const msg::Assign& attempt) override;
  std::vector<TestCase> collect(const msg::Assign& attempt) override;
  Test run(const msg::Assign& attempt, const std::string& id) override;

  void start_afresh();
  void handle(const std::vector<wire::LinkEvent>& events);

  const Story& story_;
  Random& random_;
  std::size_t machine_;
  Seconds now_;
  wire::Uplink uplink_;
  std::optional<schedule::ModelAgent> workers_;
};

}  // namespace coord::sim
