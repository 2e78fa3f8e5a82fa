// What the Conway-Maxwell sums share with their samplers.
#pragma once

#include <cmath>

namespace tmbpy::stats {

// A sum that needs more terms is NaN.
inline constexpr double max_series_terms = 1e5;

inline bool is_combinom_size(double size) {
  return size >= 0 && size <= max_series_terms && size == std::floor(size);
}

// Calls visit(k, log choose(size, k)) for k = 0, ..., size, working inwards from both ends.
template <class Visit>
void for_each_log_choose(double size, Visit visit) {
  double log_choose = 0;
  for (double k = 0; 2 * k <= size; ++k) {
    visit(k, log_choose);
    if (2 * k < size) visit(size - k, log_choose);
    log_choose += std::log((size - k) / (k + 1));
  }
}

}  // namespace tmbpy::stats
