// A set of whole numbers below some size, which gives up its largest. Each bit of a level says whether a word
// of the level below has any, so all operations take a few steps.
#pragma once

#include <cstdint>
#include <vector>

namespace tmbpy::sparse {

class BitQueue {
 public:
  explicit BitQueue(std::size_t size) {
    do levels_.emplace_back(size = size / 64 + 1);
    while (size > 1);
  }

  bool empty() const { return levels_.back()[0] == 0; }

  void insert(std::size_t k) {
    for (std::vector<std::uint64_t>& level : levels_) {
      const std::uint64_t before = level[k / 64];
      level[k / 64] = before | std::uint64_t{1} << k % 64;
      if (before) return;
      k /= 64;
    }
  }

  void erase(std::size_t k) {
    for (std::vector<std::uint64_t>& level : levels_) {
      if (level[k / 64] &= ~(std::uint64_t{1} << k % 64)) return;
      k /= 64;
    }
  }

  std::size_t largest() const {
    std::size_t k = 0;
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level)
      k = 64 * k + 63 - __builtin_clzll((*level)[k]);
    return k;
  }

 private:
  std::vector<std::vector<std::uint64_t>> levels_;
};

}  // namespace tmbpy::sparse
