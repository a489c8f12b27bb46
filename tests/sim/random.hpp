#pragma once

#include <cstdint>
#include <random>

#include "common/base/time.hpp"

namespace coord::sim {

/// The same numbers from the same seed with every standard library, which its distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  double fraction() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  Seconds time(double least, double most) { return Seconds(least + (most - least) * fraction()); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace coord::sim
