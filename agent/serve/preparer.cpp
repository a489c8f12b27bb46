#include "agent/serve/preparer.hpp"

#include "agent/jobs/node_faults.hpp"
#include "agent/serve/examination.hpp"
#include "agent/serve/facts.hpp"
#include "common/base/error.hpp"

namespace coord::serve {

Preparer::Preparer(const AgentContext& agent_context, devices::Monitor& monitor, jobs::Outbox& outbox)
    : agent_context_(agent_context), monitor_(monitor), outbox_(outbox), thread_([this] { serve(); }) {}

Preparer::~Preparer() {
  inbox_.close();
  thread_.join();
}

void Preparer::serve() {
  const Overloaded work{[&](msg::Sync& sync) {
                          receiver_.emplace(agent_context_.workdir.value_or(tree::default_cache_folder()),
                                            std::move(sync));
                          outbox_.send(receiver_->want());
                        },
                        [&](msg::Blob& blob) {
                          if (receiver_) receiver_->add(blob);
                        },
                        [&](msg::Begin& order) { outbox_.send(begin(std::move(order))); },
                        [&](msg::Verify& order) { outbox_.send(verify(order)); },
                        [&](msg::Examine& order) { outbox_.send(examine(order)); },
                        [](auto&) {}};
  try {
    while (auto message = inbox_.next()) std::visit(work, *message);
  } catch (const std::exception& error) {
    outbox_.send(msg::Unfit{.reason = error.what()});
  }
}

msg::ToCoordinator Preparer::begin(msg::Begin begin) {
  if (context_) throw Error("the coordinator began the run twice");
  if (auto fault = jobs::node_fault()) return msg::Unfit{.reason = std::move(*fault)};
  // File times come from a clock that lags by a tick.
  if (!begin.setup.prepare.empty()) preparing_.from = unix_now() - Seconds(0.02);
  const fs::path base = find_base(begin.setup);
  std::error_code error;
  const fs::path root = fs::canonical(base / begin.setup.root, error);
  if (error || !fs::is_directory(root)) {
    return msg::Unfit{msg::Blame::configuration,
                      fmt::format("there is no folder {}; give the agent --workdir, or the run --sync",
                                  (base / begin.setup.root).lexically_normal().string())};
  }
  Environment env = begin.setup.passed_env;
  env.insert(agent_context_.env.begin(), agent_context_.env.end());
  const fs::path& scratch = scratch_.emplace().path();
  context_.emplace(jobs::RunContext{.machine = agent_context_.machine,
                                    .monitor = monitor_,
                                    .outbox = outbox_,
                                    .node = std::move(begin.name),
                                    .setup = std::move(begin.setup),
                                    .unused_devices = std::move(begin.unused_devices),
                                    .base = fs::weakly_canonical(base),
                                    .root = root,
                                    .scratch = scratch,
                                    .env = std::move(env),
                                    .python = runners::PythonWorker(scratch / "python"),
                                    .code = code_,
                                    .coordinator_host = agent_context_.coordinator_host});
  steps_.emplace(*context_, inbox_);
  if (auto unfit = steps_->prepare()) return std::move(*unfit);
  // The suite is in its final state, so servers can come up while the facts are gathered and the checks run.
  published_ = &*context_;
  outbox_.wake_reader();
  if (auto unfit = steps_->check()) return std::move(*unfit);
  return msg::Ready{steps_->facts()};
}

msg::ToCoordinator Preparer::verify(const msg::Verify& verify) {
  if (!context_)
    return msg::Unfit{.reason = "its files cannot be compared, since the run has not begun there"};
  const bool whole_base = verify.fingerprint && fs::path(context_->setup.root).is_relative();
  const fs::path& folder = whole_base ? context_->base : context_->root;
  if (verify.fingerprint && verify.files.empty()) {
    checkout_ = tree::read_checkout_like(*verify.fingerprint, folder);
    if (checkout_.fingerprint.digest != verify.fingerprint->digest) return msg::Verified{.wants_list = true};
    code_.add(folder, std::exchange(checkout_, {}).files);
    return msg::Verified{};
  }

  if (const auto difference = compare(verify, folder)) {
    const bool by_names = verify.fingerprint && !verify.fingerprint->by_repository;
    return msg::Unfit{
        .reason = fmt::format("{} in {}; {}{}", *difference, folder.string(),
                              receiver_ ? "send it with --sync-also" : "update that checkout, or use --sync",
                              by_names ? ". Files that .gitignore names are not compared" : "")};
  }
  code_.add(folder, verify.files);
  return msg::Verified{};
}

std::optional<std::string> Preparer::compare(const msg::Verify& verify, const fs::path& folder) {
  const tree::Checkout own = std::exchange(checkout_, {});
  auto difference = tree::describe_difference(folder, verify.files, own.files);
  if (difference || !verify.fingerprint) return difference;
  const Strings extra = tree::extra_files({*verify.fingerprint, verify.files}, own, folder, preparing_);
  if (extra.empty()) return std::nullopt;
  return fmt::format("{}, which the coordinator lacks, is", extra.front());
}

msg::Examined Preparer::examine(const msg::Examine& order) {
  msg::Examined answer = examine_gpus(agent_context_.machine, monitor_);
  const auto root = context_ && order.wants_suite_folder ? std::optional(context_->root) : std::nullopt;
  std::ranges::move(examine_system(agent_context_.machine.offer(), root),
                    std::back_inserter(answer.diagnoses));
  answer.system = system_release();
  if (const std::string driver = agent_context_.machine.driver(); !driver.empty())
    answer.system += "; " + driver;
  return answer;
}

fs::path Preparer::find_base(const RunSetup& setup) {
  return receiver_ ? receiver_->finish() : agent_context_.workdir.value_or(setup.base);
}

}  // namespace coord::serve
