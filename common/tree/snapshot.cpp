#include "common/tree/snapshot.hpp"

#include "common/base/error.hpp"
#include "common/base/user.hpp"
#include "common/tree/sender.hpp"

namespace coord::tree {

Snapshot::Snapshot(const fs::path& folder, const ScanRules& rules, const fs::path& cache) {
  constexpr int most_tries = 3;  // A file may change between the scan and the copy.
  for (int tries = 1;; ++tries) {
    try {
      take(folder, rules, cache);
      return;
    } catch (const Error&) {
      if (tries == most_tries) throw;
    }
  }
}

void Snapshot::take(const fs::path& folder, const ScanRules& rules, const fs::path& cache) {
  Scan found = scan(folder, rules);
  // What a run leaves in a copy is for the same user's next run from the same checkout, and for no other.
  // Not the host's name too: CI checks out to the same path on ever new machines.
  contents_ = {.suite = user_name() + ":" + fs::canonical(folder).string(),
               .entries = std::move(found.entries)};
  withheld_ = std::move(found.withheld);
  receiver_.emplace(cache, contents_);
  Sender sender(folder, contents_, receiver_->want());
  while (const auto blob = sender.next()) receiver_->add(*blob);
  copy_ = receiver_->finish();
}

}  // namespace coord::tree
