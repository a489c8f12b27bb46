#include "agent/serve/preparer.hpp"

#include "common/base/error.hpp"
#include "common/tree/scan.hpp"

namespace coord::serve {

Preparer::Preparer(const Home& home, jobs::Outbox& outbox)
    : home_(home), outbox_(outbox), thread_([this] { serve(); }) {}

Preparer::~Preparer() {
  inbox_.close();
  thread_.join();
}

void Preparer::serve() {
  const Overloaded work{[&](msg::Sync& sync) {
                          receiver_.emplace(home_.workdir.value_or(tree::default_cache_folder()),
                                            std::move(sync));
                          outbox_.send(receiver_->want());
                        },
                        [&](msg::Blob& blob) {
                          if (receiver_) receiver_->add(blob);
                        },
                        [&](msg::Begin& order) { outbox_.send(begin(std::move(order))); },
                        [&](msg::Verify& order) { outbox_.send(verify(order)); }, [](auto&) {}};
  try {
    while (auto message = inbox_.next()) std::visit(work, *message);
  } catch (const std::exception& error) {
    outbox_.send(msg::Unfit{.reason = error.what()});
  }
}

msg::ToCoordinator Preparer::begin(msg::Begin begin) {
  if (context_) throw Error("the coordinator began the run twice");
  const fs::path base = find_base(begin.setup);
  std::error_code error;
  const fs::path root = fs::canonical(base / begin.setup.root, error);
  if (error || !fs::is_directory(root)) {
    return msg::Unfit{msg::Blame::configuration,
                      fmt::format("there is no folder {}; give the agent --workdir, or the run --sync",
                                  (base / begin.setup.root).lexically_normal().string())};
  }
  Environment env = std::move(begin.setup.passed_env);
  env.insert(home_.env.begin(), home_.env.end());
  const fs::path& scratch = scratch_.emplace().path();
  context_.emplace(jobs::RunContext{.machine = home_.machine,
                                    .outbox = outbox_,
                                    .node = std::move(begin.name),
                                    .setup = std::move(begin.setup),
                                    .base = fs::weakly_canonical(base),
                                    .root = root,
                                    .scratch = scratch,
                                    .env = std::move(env),
                                    .python = runners::PythonWorker(scratch / "python")});
  steps_.emplace(*context_, inbox_);
  if (auto unfit = steps_->prepare()) return std::move(*unfit);
  // The suite is in its final state, so servers can come up while the facts are gathered and the checks run.
  published_ = &*context_;
  outbox_.wake_reader();
  if (auto unfit = steps_->check()) return std::move(*unfit);
  return msg::Ready{steps_->facts()};
}

msg::ToCoordinator Preparer::verify(const msg::Verify& verify) const {
  if (!context_)
    return msg::Unfit{.reason = "its files cannot be compared, since the run has not begun there"};
  if (verify.fingerprint) return msg::Verified{!tree::has_fingerprint(context_->root, *verify.fingerprint)};
  if (const auto difference = tree::first_difference(context_->root, verify.files)) {
    return msg::Unfit{.reason = fmt::format("{} in {}; update that checkout, or use --sync", *difference,
                                            context_->root.string())};
  }
  return msg::Verified{};
}

fs::path Preparer::find_base(const RunSetup& setup) {
  return receiver_ ? receiver_->finish() : home_.workdir.value_or(setup.base);
}

}  // namespace coord::serve
