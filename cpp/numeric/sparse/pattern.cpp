#include "numeric/sparse/pattern.hpp"

#include <algorithm>
#include <numeric>

namespace tmbpy {

// Union-find, in which every row points to an earlier row of its part.
std::vector<std::int32_t> connected_parts(const SymmetricPattern& pattern) {
  std::vector<std::int32_t> earlier(pattern.size());
  std::iota(earlier.begin(), earlier.end(), 0);
  const auto first = [&](std::int32_t row) {
    while (earlier[row] != row) row = earlier[row] = earlier[earlier[row]];
    return row;
  };
  for (std::int32_t j = 0; j < pattern.size(); ++j) {
    for (Index k = pattern.starts[j] + 1; k < pattern.starts[j + 1]; ++k) {
      const std::int32_t a = first(j), b = first(pattern.rows[k]);
      earlier[std::max(a, b)] = std::min(a, b);
    }
  }
  for (std::int32_t& row : earlier) row = earlier[row];
  return earlier;
}

}  // namespace tmbpy
