// The source of random draws.
#pragma once

#include <cstdint>

#include "tmbpy/api.hpp"

namespace tmbpy::stats {

// A stream that depends on its seed alone, where those of <random> vary with the standard library.
class TMBPY_API Generator {
 public:
  explicit Generator(std::uint64_t seed = 0);
  double uniform();  // strictly between 0 and 1
  double normal();

 private:
  std::uint64_t state_[4];
};

}  // namespace tmbpy::stats
