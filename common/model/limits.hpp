#pragma once

#include <cstddef>

/// The limits that docs/reliability.md states.
namespace coord::limits {

inline constexpr std::size_t message_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t nesting = 32;
inline constexpr std::size_t id_bytes = std::size_t{64} << 10U;
/// Each of a result's message, traceback, stdout and stderr. The head and the tail are kept.
inline constexpr std::size_t result_text_bytes = std::size_t{128} << 10U;
/// The log of one attempt. The head and the tail are kept.
inline constexpr std::size_t log_bytes = std::size_t{16} << 20U;
/// One piece of a log, an artifact or a synced file.
inline constexpr std::size_t chunk_bytes = std::size_t{512} << 10U;
inline constexpr int slots_per_agent = 4096;

}  // namespace coord::limits
