#include "tests/sim/coordinator.hpp"

#include <algorithm>

namespace coord::sim {

Coordinator::Coordinator(const Story& story, std::vector<Event>& journal, Bug bug, Seconds now)
    : story_(story), journal_(journal) {
  for (std::size_t i = 0; i < journal.size(); ++i) {
    const bool overlooked = bug == Bug::forgets_settled_tests && i + 3 >= journal.size() &&
                            std::holds_alternative<event::TestEnded>(journal[i]);
    if (!overlooked) run_.apply(journal[i]);
  }
  if (!journal.empty()) Coordinator::emit(event::RunResumed{now});
  link_server_.emplace(story.nodes, story.node_timeout,
                       run_.nodes.empty() ? 0 : run_.nodes.rbegin()->first + 1);
  link_server_->enter_queue({.id = "run"}, false);
  controller_.emplace(cluster::Settings{.nodes = story.nodes,
                                        .min_nodes = story.min_nodes,
                                        .wait = story.wait,
                                        .repeat = story.repeat,
                                        .choice = {.labels = story.required_labels},
                                        .needs_all_at_once = story.needs_all_at_once,
                                        .gives_back = story.elastic},
                      run_, *link_server_, static_cast<RunIo&>(*this), now);
}

void Coordinator::emit(Event event) {
  if (!std::holds_alternative<event::TestBegan>(event)) unrecorded_.push_back(event);
  run_.apply(std::move(event));
}

void Coordinator::give_back(const std::string& node) {
  for (const auto& [id, open] : run_.open_attempts) {
    if (run_.nodes.at(open.assigned.node).name() == node)
      throw std::logic_error(node + " was given back while at work");
  }
  given_back_.insert(node);
  emit(event::Warning{.text = node + " was given back"});
}

void Coordinator::receive(Datagram datagram, Seconds now) {
  std::vector<wire::LinkServerEvent> events;
  link_server_->receive(
      wire::RoutedFrame{fmt::format("{} {}", datagram.machine, datagram.port), std::move(datagram.frame)},
      now, events);
  for (wire::LinkServerEvent& event : events) controller_->on_event(std::move(event), now);
}

void Coordinator::advance(Seconds now) {
  std::vector<wire::LinkServerEvent> events;
  link_server_->expire(now, events);
  for (wire::LinkServerEvent& event : events) controller_->on_event(std::move(event), now);
  controller_->advance({}, now);
}

void Coordinator::record(std::optional<std::size_t> at_most) {
  if (at_most && *at_most < unrecorded_.size()) unrecorded_.resize(*at_most);
  std::ranges::move(unrecorded_, std::back_inserter(journal_));
  unrecorded_.clear();
}

void Coordinator::answer(Network& network, Seconds now) {
  for (wire::RoutedFrame& due : link_server_->flush_frames(now))
    network.send({std::stoul(due.route), Direction::to_agent, std::move(due.frame),
                  std::stoi(split(due.route, ' ').back())},
                 now);
}

}  // namespace coord::sim
