// Sets of a few numbers, such as the variables that each node of a graph reads.
#pragma once

#include <algorithm>

#include "ir/graph.hpp"

namespace tmbpy {

class SmallSets {
 public:
  using Id = std::uint32_t;
  static constexpr Id empty = 0, too_large = ~Id{0};

  explicit SmallSets(std::size_t most_members = 0) : most_members_(most_members) {}

  // Ascending.
  NodeRange operator[](Id id) const {
    return {members_.data() + starts_[id], members_.data() + starts_[id + 1]};
  }

  Id single(std::uint32_t member) {
    members_.push_back(member);
    return close();
  }

  Id unite(Id a, Id b) {
    if (a == b || a == empty || b == empty || a == too_large || b == too_large) return std::max(a, b);
    const NodeRange x = (*this)[a], y = (*this)[b];
    merged_.clear();
    std::set_union(x.begin(), x.end(), y.begin(), y.end(), std::back_inserter(merged_));
    if (merged_.size() > most_members_) return too_large;
    if (static_cast<Index>(merged_.size()) == std::max(x.size(), y.size()))
      return x.size() > y.size() ? a : b;
    members_.append(merged_.begin(), merged_.end());
    return close();
  }

 private:
  Id close() {
    starts_.push_back(members_.size());
    return static_cast<Id>(starts_.size() - 2);
  }

  std::size_t most_members_;
  Buffer<std::size_t> starts_{0, 0};
  Buffer<std::uint32_t> members_;
  std::vector<std::uint32_t> merged_;
};

}  // namespace tmbpy
