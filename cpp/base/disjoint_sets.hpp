// Numbers in sets that can be joined. The least number of a set is its leader.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace tmbpy {

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size = 0) : earlier_(size) {
    std::iota(earlier_.begin(), earlier_.end(), 0);
  }

  std::uint32_t leader(std::uint32_t k) {
    while (earlier_[k] != k) k = earlier_[k] = earlier_[earlier_[k]];
    return k;
  }
  // Returns the leader of both.
  std::uint32_t join(std::uint32_t a, std::uint32_t b) {
    const auto [first, second] = std::minmax({leader(a), leader(b)});
    return earlier_[second] = first;
  }
  std::vector<std::uint32_t> leaders() && {
    for (std::uint32_t& k : earlier_) k = earlier_[k];
    return std::move(earlier_);
  }

 private:
  std::vector<std::uint32_t> earlier_;
};

}  // namespace tmbpy
