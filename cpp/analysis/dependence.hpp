// How each node of the objective depends on the inner variables u.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

class Dependence {
 public:
  enum class Kind : std::uint8_t { fixed, affine, nonlinear };

  // `inner_positions` gives each of the graph's inputs its place in u, or -1.
  Dependence(const Graph& graph, NodeId objective, const std::vector<std::int32_t>& inner_positions);

  // Of the nodes that the graph had at the time. Those that the objective does not need count as fixed.
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  bool is_fixed(NodeId id) const { return nodes_[id].kind == Kind::fixed; }
  bool is_affine(NodeId id) const { return nodes_[id].kind == Kind::affine; }
  bool is_shared(NodeId id) const { return uses_[id] > 1; }

  // Roots are the inputs z of terms: an inner variable, or an affine node that merges different roots. So
  // 2η - c is no root, but belongs to the terms on η.
  bool is_root(NodeId id) const { return nodes_[id].is_root; }
  // How many roots a node reads, counting each path to them, up to 255.
  int root_count(NodeId id) const { return nodes_[id].root_count; }
  // The longest path to a root, up to `too_deep`. Whatever cannot be part of a term is too deep as well.
  int depth(NodeId id) const { return nodes_[id].depth; }
  static constexpr int too_deep = 255;
  // Up to this depth a node is cheap to compute twice, as the transform of a parameter is.
  static constexpr int shallow = 12;

  Index varying_count() const { return varying_count_; }

 private:
  struct Facts {
    Kind kind;
    bool is_root;
    std::uint8_t root_count, depth;
  };

  // `roots` has that of each affine node.
  Kind examine(const Graph& graph, NodeId id, NodeId* roots);

  std::vector<std::uint8_t> uses_;
  Buffer<Facts> nodes_;
  Index varying_count_ = 0;
};

}  // namespace tmbpy
