#include "coordinator/cluster/admission.hpp"

#include <algorithm>

#include "common/model/limits.hpp"

namespace coord::cluster {
namespace {

constexpr std::size_t copy_backlog_bytes = std::size_t{4} << 20U;

std::optional<msg::Unfit> missing_python(const Plan& plan, const Launch& defaults, const Facts& facts) {
  const auto any_job = [&](Runner runner) {
    return std::ranges::any_of(plan.jobs, [&](const Job& job) {
      return job.launch.runner == runner && job.launch.python == defaults.python;
    });
  };
  const std::string& python = defaults.python.front();
  if (facts.python.empty() && (any_job(Runner::pytest) || any_job(Runner::script))) {
    return msg::Unfit{msg::Blame::configuration,
                      fmt::format("cannot run {}. Name a Python with --python", python)};
  }
  if (!facts.packages.contains("pytest") && any_job(Runner::pytest)) {
    return msg::Unfit{
        msg::Blame::configuration,
        fmt::format("{} has no pytest. Install it, or name another Python with --python", python)};
  }
  return std::nullopt;
}

}  // namespace

bool is_sound(const Offer& offer) {
  const auto within_limit = [](std::int64_t count) { return count >= 0 && count <= limits::slots_per_agent; };
  bool sound = offer.slots_per_gpu > 0 && within_limit(offer.cpu_slots) &&
               within_limit(std::ssize(offer.devices) * offer.slots_per_gpu) && offer.name.size() <= 255;
  for (int index = 0; index < std::ssize(offer.devices); ++index)
    sound = sound && offer.devices[index].index == index;
  return sound;
}

Admission::Admission(const Settings& settings, const RunRecord& run, wire::LinkServer& link_server,
                     RunIo& host)
    : settings_(settings),
      run_(run),
      link_server_(link_server),
      io_(host),
      run_is_prepared_(run.planned || std::ranges::none_of(settings.setup.prepare, &Step::once_per_run)) {
  if (run.planned || !settings.paths_to_list) listing_.emplace();
}

void Admission::on_hello(NodeId node, msg::Hello hello) {
  if (members_.contains(node)) throw Error("it greeted twice");
  if (!is_sound(hello.offer))
    throw Error("its offer is malformed, or has over {} slots", limits::slots_per_agent);
  Member member{.gpus = {hello.offer, settings_.choice}, .wanted_name = hello.offer.name};
  for (const auto& [device, reason] : hello.sick) {
    msg::ToCoordinator news = msg::DeviceHealth{device, msg::Health::sick, reason};
    if (member.gpus.from_agent(news)) member.aside.push_back(std::move(news));
  }
  member.hello = std::move(hello);
  member.hello.offer = member.gpus.offer();
  for (const auto& [other, known] : members_) {
    if (settings_.launched || known.wanted_name != member.wanted_name) continue;
    member.namesakes.insert(other);
    link_server_.send(other, msg::Ping{node});
  }
  members_.emplace(node, std::move(member));
  newcomers_.insert(node);
}

void Admission::on_pong(NodeId node, const msg::Pong& pong) {
  if (const auto asker = members_.find(pong.newcomer); asker != members_.end())
    asker->second.namesakes.erase(node);
}

void Admission::give_name(Member& member) {
  std::string& name = member.hello.offer.name;
  for (int copy = 2; !names_.insert(name).second; ++copy)
    name = fmt::format("{}-{}", member.wanted_name, copy);
}

Admission::Member& Admission::member_at(NodeId node, Stage stage) {
  const auto found = members_.find(node);
  if (found == members_.end() || found->second.stage != stage) throw Error("it sent a message out of turn");
  return found->second;
}

void Admission::on_want(NodeId node, const msg::Want& want) {
  Member& member = member_at(node, Stage::copying);
  member.sender.emplace(settings_.copy->folder, settings_.copy->contents, want);
  io_.say(fmt::format("sync: sending {} ({}) to {}", counted(member.sender->files(), "file"),
                      format_bytes(member.sender->bytes()), member.hello.offer.name));
}

void Admission::on_ready(NodeId node, Facts facts, Seconds now) {
  Member& member = member_at(node, Stage::preparing);
  member.facts = std::move(facts);
  member.ready_at = now;
  auto fingerprint = io_.fingerprint();
  if (!fingerprint) return join(node, member);
  member.stage = Stage::comparing;
  link_server_.send(node, msg::Verify{std::move(fingerprint)});
}

/// Only now: an agent with other code must not shape the plan with its files, GPUs or facts.
void Admission::join(NodeId node, Member& member) {
  member.stage = Stage::prepared;
  run_is_prepared_ = true;
  io_.emit(event::NodeJoined{node, member.ready_at, member.hello.offer, std::move(member.facts),
                             member.hello.session});
}

void Admission::on_listed(NodeId node, Strings files) {
  if (lister_ != node) throw Error("it listed files unasked");
  listing_ = std::move(files);
}

void Admission::on_verified(NodeId node, const msg::Verified& answer) {
  Member& member = members_.at(node);
  if (member.stage != Stage::comparing) {
    member_at(node, Stage::verifying).stage = Stage::fit;
    return;
  }
  auto files = answer.wants_list ? io_.fingerprinted_files() : std::vector<TreeEntry>{};
  if (files.empty()) return join(node, member);
  link_server_.send(node, msg::Verify{io_.fingerprint(), std::move(files)});
}

void Admission::put_aside(NodeId node, msg::ToCoordinator message) {
  if (!std::holds_alternative<msg::DeviceHealth>(message) &&
      !std::holds_alternative<msg::LeaseStuck>(message)) {
    throw Error("it sent a message out of turn");
  }
  members_.at(node).aside.push_back(std::move(message));
}

void Admission::remove(NodeId node) {
  if (members_.at(node).stage != Stage::greeted) names_.erase(members_.at(node).hello.offer.name);
  members_.erase(node);
  newcomers_.erase(node);
  for (const NodeId newcomer : newcomers_) members_.at(newcomer).namesakes.erase(node);
  if (preparer_ == node) preparer_.reset();
  if (lister_ == node) lister_.reset();
}

std::vector<std::pair<NodeId, msg::Unfit>> Admission::advance() {
  std::vector<std::pair<NodeId, msg::Unfit>> unfit;
  for (const NodeId node : newcomers_) {
    if (auto verdict = advance(node, members_.at(node))) unfit.emplace_back(node, std::move(*verdict));
  }
  return unfit;
}

std::optional<msg::Unfit> Admission::advance(NodeId node, Member& member) {
  if (member.stage == Stage::greeted) {
    if (const auto& refusal = member.gpus.refusal()) return msg::Unfit{.reason = *refusal};
    if (!member.namesakes.empty()) return std::nullopt;
    give_name(member);
    member.stage = Stage::copying;
    member.has_copy = !settings_.copy;
    if (settings_.copy) link_server_.send(node, settings_.copy->contents);
  }
  try {
    copy(node, member);
  } catch (const Error& error) {
    return msg::Unfit{.reason = fmt::format("its copy of the suite failed: {}", error.what())};
  }
  if (member.stage == Stage::copying && member.has_copy && (run_is_prepared_ || !preparer_))
    begin(node, member);
  if (member.stage != Stage::prepared) return std::nullopt;

  if (!listing_ && !lister_) {
    lister_ = node;
    link_server_.send(node, msg::List{*settings_.paths_to_list});
  }
  return run_.planned ? verify(node, member) : std::nullopt;
}

void Admission::copy(NodeId node, Member& member) {
  while (member.sender && link_server_.backlog(node) < copy_backlog_bytes) {
    if (auto blob = member.sender->next()) {
      link_server_.send(node, std::move(*blob));
    } else {
      member.sender.reset();
      member.has_copy = true;
    }
  }
}

void Admission::begin(NodeId node, Member& member) {
  msg::Begin begin{member.hello.offer.name, settings_.setup, member.gpus.left_out()};
  if (run_is_prepared_) {
    std::erase_if(begin.setup.prepare, [](const Step& step) { return step.once_per_run; });
  } else {
    preparer_ = node;
  }
  member.stage = Stage::preparing;
  link_server_.send(node, std::move(begin));
  warm_up(node, member.gpus);
}

/// Worth it only for slow imports, and only while there is something else to wait for.
void Admission::warm_up(NodeId node, const NarrowedOffer& gpus) {
  const Offer& offer = gpus.offer();
  const Launch& defaults = settings_.setup.defaults;
  const bool slow_to_start = !defaults.preload.empty() && !defaults.cold && defaults.runner == Runner::pytest;
  if (!slow_to_start || settings_.plan_only || run_.planned || (listing_ && settings_.nodes == 1)) return;
  // How a packed GPU is shared depends on its jobs.
  for (int slot = 0; !offer.packs_gpus && slot < offer.gpu_slots(); ++slot) {
    link_server_.send(node,
                      msg::Warm{gpus.to_agent({slot, {slot / offer.slots_per_gpu}, offer.slots_per_gpu})});
  }
  for (int slot = 0; offer.devices.empty() && slot < offer.cpu_slots; ++slot)
    link_server_.send(node, msg::Warm{gpus.to_agent({slot})});
}

std::optional<msg::Unfit> Admission::verify(NodeId node, Member& member) {
  if (auto unfit = missing_python(run_.plan, settings_.setup.defaults, run_.nodes.at(node).joined.facts))
    return unfit;
  if (!verification_) verification_ = io_.files_to_verify(run_.plan);
  member.stage = verification_->files.empty() ? Stage::fit : Stage::verifying;
  if (member.stage == Stage::verifying) link_server_.send(node, *verification_);
  return std::nullopt;
}

std::vector<NodeId> Admission::take_fit() {
  std::vector<NodeId> fit;
  for (const NodeId node : newcomers_) {
    if (members_.at(node).stage == Stage::fit) fit.push_back(node);
  }
  for (const NodeId node : fit) {
    members_.at(node).stage = Stage::working;
    newcomers_.erase(node);
  }
  return fit;
}

bool Admission::expects_gpus() const {
  return std::ranges::any_of(newcomers_,
                             [&](NodeId node) { return !members_.at(node).hello.offer.devices.empty(); });
}

int Admission::count(Stage stage) const {
  const auto behind =
      std::ranges::count_if(newcomers_, [&](NodeId node) { return members_.at(node).stage < stage; });
  return static_cast<int>(std::ssize(members_) - behind);
}

}  // namespace coord::cluster
