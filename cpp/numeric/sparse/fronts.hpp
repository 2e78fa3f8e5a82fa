// The inverse on all rows of a supernode holds that on the lower rows of each child. So a pass from the root
// keeps these fronts for as long as children are to come, and they stay in the cache.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "numeric/lanes/dense.hpp"
#include "numeric/sparse/supernodes.hpp"

namespace tmbpy::sparse {

class Fronts {
 public:
  void clear() { count_ = 0; }

  // The front of the next node's parent, which has no data if it was not kept.
  dense::Panel find(std::int32_t parent) {
    while (count_ > 0 && fronts_[count_ - 1].node < parent) --count_;
    return holds(parent) ? fronts_[count_ - 1].panel : dense::Panel{};
  }

  dense::Panel make(const Supernode& node) {
    constexpr Index block = dense::front_block;
    const Index before = -node.width & (block - 1), size = (before + node.height + block - 1) / block * block;
    const Index step = size | block;  // an odd number of lines, so that a row spreads over the cache's sets
    Front& front = fronts_[count_];
    if (const std::size_t needed = (size + 1) * step + block; front.numbers.size() < needed)
      front.numbers.resize(needed);
    double* first = front.numbers.data();
    first += -reinterpret_cast<std::uintptr_t>(first) / sizeof(double) % block;
    return front.panel = dense::Panel{first, step}.from(before, before);
  }

  // For the front that was made last. A first child is the last to need its parent's.
  void finish(std::int32_t s, const Supernode& node, bool keeps) {
    if (node.is_first_child && holds(node.parent)) --count_, std::swap(fronts_[count_], fronts_[count_ + 1]);
    fronts_[count_].node = s;
    count_ += keeps && count_ < most_kept;
  }

 private:
  struct Front {
    std::int32_t node;
    dense::Panel panel;
    std::vector<double> numbers;
  };
  static constexpr Index most_kept = 16;

  bool holds(std::int32_t node) const { return count_ > 0 && fronts_[count_ - 1].node == node; }

  Front fronts_[most_kept + 1] = {};
  Index count_ = 0;
};

}  // namespace tmbpy::sparse
