#include "numeric/sparse/elimination.hpp"

#include <numeric>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy::sparse {
namespace {

// Liu's algorithm: column j becomes the parent of every tree that holds one of its earlier neighbours.
Rows elimination_tree(const Graph& graph, const Rows& order) {
  const auto size = static_cast<std::int32_t>(order.size());
  const Rows rank = inverse_permutation(order);
  Rows parent(size, size), ancestor(size, size);
  for (std::int32_t j = 0; j < size; ++j) {
    for (const std::int32_t neighbour : graph[order[j]]) {
      for (std::int32_t node = rank[neighbour]; node < j;) {
        if (ancestor[node] == size) parent[node] = j;
        node = std::exchange(ancestor[node], j);
      }
    }
  }
  return parent;
}

// Row i of L is the union of the tree's paths from its entries in H up to i. Mark each entry +1, the common
// ancestor of consecutive entries -1 and the parent of i -1: then the marks in a subtree sum to 1 if its root
// is on those paths, and otherwise to 0 (Gilbert, Ng and Peyton, 1994).
Rows column_counts(const Graph& graph, const Rows& order, const Rows& parent) {
  const auto size = static_cast<std::int32_t>(order.size());
  const Rows rank = inverse_permutation(order);
  Rows marks(size + 1, 0), previous(size, -1), ancestor(size + 1);
  std::iota(ancestor.begin(), ancestor.end(), 0);
  for (std::int32_t j = 0; j < size; ++j) {
    const auto mark = [&](std::int32_t row) {
      ++marks[j];
      std::int32_t node = std::exchange(previous[row], j);
      if (node < 0) return;
      while (ancestor[node] != node) node = ancestor[node] = ancestor[ancestor[node]];
      --marks[node];
    };
    mark(j);
    for (const std::int32_t neighbour : graph[order[j]])
      if (rank[neighbour] > j) mark(rank[neighbour]);
    ancestor[j] = parent[j];
    marks[parent[j]] += marks[j] - 1;
  }
  marks.pop_back();
  return marks;
}

// Each node's place in a postorder of a forest whose parents follow their children, and whose roots have the
// size as parent.
Rows postorder_ranks(const Rows& parent) {
  const auto size = static_cast<std::int32_t>(parent.size());
  Rows subtree(size + 1, 1), rank(size), unused_end(size + 1, size);
  for (std::int32_t j = 0; j < size; ++j) subtree[parent[j]] += subtree[j];
  for (std::int32_t j = size - 1; j >= 0; --j) {
    rank[j] = unused_end[j] = unused_end[parent[j]] - 1;
    unused_end[parent[j]] -= subtree[j];
  }
  return rank;
}

}  // namespace

Graph graph_of(const SymmetricPattern& pattern) {
  return collect<std::int32_t>(pattern.size(), [&](auto add) {
    for (std::int32_t j = 0; j < pattern.size(); ++j) {
      for (Index p = pattern.starts[j] + 1; p < pattern.starts[j + 1]; ++p) {
        add(j, pattern.rows[p]);
        add(pattern.rows[p], j);
      }
    }
  });
}

Rows inverse_permutation(const Rows& order) {
  Rows rank(order.size());
  for (std::size_t j = 0; j < order.size(); ++j) rank[order[j]] = static_cast<std::int32_t>(j);
  return rank;
}

Elimination eliminate(const Graph& graph, const Rows& order) {
  poll_interrupt();
  const auto size = static_cast<std::int32_t>(order.size());
  const Rows parent = elimination_tree(graph, order), rank = postorder_ranks(parent);
  Elimination result{Rows(size), Rows(size), {}};
  for (std::int32_t j = 0; j < size; ++j) {
    result.order[rank[j]] = order[j];
    result.parent[rank[j]] = parent[j] == size ? size : rank[parent[j]];
  }
  result.counts = column_counts(graph, result.order, result.parent);
  for (const double count : result.counts) {
    result.entries += count;
    result.flops += count * count;
  }
  return result;
}

}  // namespace tmbpy::sparse
