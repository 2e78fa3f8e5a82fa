// Roots written out as rows of z = A u + b.
#pragma once

#include "analysis/dependence.hpp"
#include "analysis/scaled.hpp"

namespace tmbpy {

class AffineRows {
 public:
  struct Entry {
    Scaled value() const { return {factor, node}; }

    std::int32_t column;
    NodeId node;
    double factor;
  };

  struct Row {
    std::size_t begin, end;  // in entries(), by ascending column
    Scaled offset;
  };

  AffineRows(Graph& graph, const Dependence& dependence, const std::vector<std::int32_t>& inner_positions)
      : graph_(graph),
        dependence_(dependence),
        inner_positions_(inner_positions),
        numbers_(dependence.size()) {}

  // Each root is expanded once. The graph gains the products of coefficients that this needs. Row 0 is empty.
  std::uint32_t number_of(NodeId root);
  const Row& operator[](std::uint32_t number) const { return rows_[number]; }
  // Asks for the memory of the nodes that lie so far below one.
  void expect(NodeId id, int depth) const;
  const Buffer<Entry>& entries() const { return entries_; }

 private:
  Row expand(NodeId root);

  Graph& graph_;
  const Dependence& dependence_;
  const std::vector<std::int32_t>& inner_positions_;
  Buffer<std::uint32_t> numbers_;
  Buffer<Row> rows_{{0, 0, {0}}};
  Buffer<Entry> entries_;
  std::vector<std::pair<NodeId, Scaled>> waiting_;
};

}  // namespace tmbpy
