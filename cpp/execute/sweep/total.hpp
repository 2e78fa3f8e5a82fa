// A sum, and the sum of the sizes of its parts, which bounds its rounding error.
#pragma once

#include <algorithm>
#include <cmath>

#include "tmbpy/api.hpp"

namespace tmbpy {

struct Total {
  void operator+=(const Total& other) { value += other.value, magnitude += other.magnitude; }

  double value = 0, magnitude = 0;
};

// Of part(0), part(1), …, each of which is called once and in turn.
template <class Part>
Total add_up(Index count, Part part) {
  constexpr Index chains = 4;    // keep the adder busy
  constexpr Index piece = 1024;  // adding long sums in pieces keeps their rounding error small
  Total total;
  for (Index i = 0; i < count;) {
    double sums[chains] = {}, sizes[chains] = {};
    const auto add = [&](Index chain, double x) { sums[chain] += x, sizes[chain] += std::abs(x); };
    const Index end = std::min(i + piece, count);
    for (; i + chains <= end; i += chains) {
#pragma GCC unroll 4
      for (Index k = 0; k < chains; ++k) add(k, part(i + k));
    }
    for (; i < end; ++i) add(0, part(i));
    total += {(sums[0] + sums[1]) + (sums[2] + sums[3]), (sizes[0] + sizes[1]) + (sizes[2] + sizes[3])};
  }
  return total;
}

}  // namespace tmbpy
