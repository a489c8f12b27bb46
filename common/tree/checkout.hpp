#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/time.hpp"
#include "common/model/tree.hpp"

/// One version of a suite's code, and whether a folder holds it.
namespace coord::tree {

/// The files that make a version of the suite, in name order.
struct Checkout {
  Fingerprint fingerprint;
  std::vector<TreeEntry> files;
  COORD_FIELDS(fingerprint, files)
};

/// From one Unix time to another.
struct Period {
  Seconds from = never;
  Seconds to = never;
};

bool was_written_in(const Period& period, const fs::path& file);

/// `test_files` count even if they are ignored. Both they and `left_out` are paths from `folder`.
Checkout read_checkout(const fs::path& folder, const Strings& test_files = {}, const Strings& left_out = {});
/// Reads `folder` by the rules that `other` was read by.
Checkout read_checkout_like(const Fingerprint& other, const fs::path& folder);

/// Stops counting the data files that were written in `period`, since they are a run's output.
void drop_outputs(Checkout& checkout, const fs::path& folder, const Period& period);

/// The files of `found` that `wanted` lacks, and that could change a result. Of those that are not tracked,
/// what was written in `generated` is passed over.
Strings extra_files(const Checkout& wanted, const Checkout& found, const fs::path& folder,
                    const Period& generated = {});

/// "a.py differs" or "a.py is missing", with the number of further such files, or nothing. `known` is what
/// has just been read of `folder`, which is not read again.
std::optional<std::string> describe_difference(const fs::path& folder, const std::vector<TreeEntry>& wanted,
                                               const std::vector<TreeEntry>& known = {});

/// The digests of `paths`, which count from `folder`. Follows links, and omits what cannot be read.
std::vector<TreeEntry> hash_files(const fs::path& folder, const Strings& paths);
/// As `hash_files`, but by size and time: for programs, which may have gigabytes.
std::vector<TreeEntry> stamp_files(const fs::path& folder, const Strings& paths);

}  // namespace coord::tree
