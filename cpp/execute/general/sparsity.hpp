// Which second derivatives of the general part can be other than zero.
#pragma once

#include "execute/general/general_part.hpp"

namespace tmbpy {

// Sets of leaf slots, each stored once however many slots have it. Set 0 is empty.
class LeafSets {
 public:
  using Id = std::uint32_t;

  explicit LeafSets(std::size_t leaf_count) : last_union_(leaf_count) {}

  Id single(Slot leaf);
  // Reorders `ids`.
  Id unite(std::vector<Id>& ids);
  NodeRange operator[](Id id) const {
    return {members_.data() + starts_[id], members_.data() + starts_[id + 1]};
  }
  std::size_t size(Id id) const { return starts_[id + 1] - starts_[id]; }

 private:
  Id close_set();

  Buffer<std::size_t> starts_{0, 0};
  Buffer<Slot> members_;
  std::vector<std::size_t> last_union_;
  std::size_t union_count_ = 0;
};

// The Hessian's pattern over the leaves, both triangles.
struct Sparsity {
  Sparsity(const GeneralPart& part, const Buffer<Bend>& bends);

  NodeRange row(Slot leaf) const { return sets[rows[leaf]]; }
  std::size_t degree(Slot leaf) const { return sets.size(rows[leaf]); }

  LeafSets sets;
  std::vector<LeafSets::Id> rows;
};

}  // namespace tmbpy
