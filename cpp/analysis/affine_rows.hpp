// Roots written out as rows of z = A u + b.
#pragma once

#include "analysis/dependence.hpp"
#include "analysis/scaled.hpp"

namespace tmbpy {

class AffineRows {
 public:
  struct Entry {
    std::int32_t column;
    Scaled value;
  };

  struct Row {
    std::size_t begin, end;  // in entries(), by ascending column
    Scaled offset;
  };

  AffineRows(Graph& graph, const Dependence& dependence, const std::vector<std::int32_t>& inner_positions)
      : graph_(graph),
        dependence_(dependence),
        inner_positions_(inner_positions),
        numbers_(dependence.size(), no_node) {}

  // Each root is expanded once. The graph gains the products of coefficients that this needs.
  Row operator()(NodeId root);
  // Asks for the memory of the nodes that lie so far below one.
  void expect(NodeId id, int depth) const;
  const Buffer<Entry>& entries() const { return entries_; }

 private:
  Row expand(NodeId root);

  Graph& graph_;
  const Dependence& dependence_;
  const std::vector<std::int32_t>& inner_positions_;
  Buffer<std::uint32_t> numbers_;
  Buffer<Row> rows_;
  Buffer<Entry> entries_;
  std::vector<std::pair<NodeId, Scaled>> waiting_;
};

}  // namespace tmbpy
