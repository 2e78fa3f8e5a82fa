// Which second derivatives of a sum of nodes can be other than zero.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

// Both triangles of the pattern.
class Sparsity {
 public:
  // Of dense blocks, given a number for that of each row.
  explicit Sparsity(const std::vector<std::uint32_t>& blocks = {});
  // By `inputs`, which ascend. `varies` says which nodes depend on them.
  Sparsity(const Graph& graph, const Buffer<bool>& varies, const std::vector<NodeId>& summands,
           const std::vector<NodeId>& inputs);

  std::uint32_t size() const { return static_cast<std::uint32_t>(starts_.size()) - 1; }
  std::size_t entry_count() const { return columns_.size(); }
  NodeRange row(std::size_t k) const {
    return {columns_.data() + starts_[k], columns_.data() + starts_[k + 1]};
  }
  std::size_t degree(std::size_t k) const { return starts_[k + 1] - starts_[k]; }

 private:
  Buffer<std::size_t> starts_{0};
  Buffer<std::uint32_t> columns_;
};

}  // namespace tmbpy
