#include "agent/jobs/ranks/rank_identity.hpp"

#include <array>

namespace coord::jobs::ranks {
namespace {

struct RankVariables {
  const char* number;
  const char* size;
  bool spans_nodes = false;
};

constexpr std::array rank_variables{
    RankVariables{"RANK", "LOCAL_WORLD_SIZE"}, RankVariables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    RankVariables{"PMI_RANK", "PMI_SIZE"}, RankVariables{"SLURM_PROCID", "SLURM_NTASKS"},
    RankVariables{"RANK", "WORLD_SIZE", true}};

std::optional<int> count_in(const Environment& env, const char* name) {
  constexpr int most = 1'000'000;
  const auto found = env.find(name);
  const auto value = found == env.end() ? std::nullopt : parse_integer(found->second);
  return value && *value >= 0 && *value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

}  // namespace

RankIdentity identify_rank(const Environment& rank, const Environment& job) {
  RankIdentity identity;
  for (const RankVariables& names : rank_variables) {
    const auto number = count_in(rank, names.number);
    const auto size = count_in(rank, names.size);
    const bool is_inherited = number == count_in(job, names.number) && size == count_in(job, names.size);
    if (number && size && !is_inherited) return {number, size, names.spans_nodes};
    if (!identity.number) identity.number = number;
  }
  return identity;
}

}  // namespace coord::jobs::ranks
