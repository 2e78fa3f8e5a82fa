#include "numeric/sparse/columns.hpp"

#include "base/memory.hpp"

namespace tmbpy::sparse {

Columns::Columns(const OrderedPattern& ordered) : order(ordered.elimination.order) {
  const auto& [pattern, graph, elimination] = ordered;
  require_memory(bytes_per_entry * elimination.entries, "a sparse Cholesky factor");
  const Rows rank = inverse_permutation(order);
  for (const std::int32_t count : elimination.counts) starts.push_back(starts.back() + count);
  rows.resize(starts.back());

  // Row i has entries on the tree's paths from its neighbours up to i.
  std::vector<Index> last(starts.begin(), starts.end() - 1);
  for (std::int32_t i = 0; i < size(); ++i) {
    rows[last[i]] = i;
    for (const std::int32_t neighbour : graph[order[i]])
      for (std::int32_t j = rank[neighbour]; j < i && rows[last[j]] != i; j = elimination.parent[j])
        rows[++last[j]] = i;
  }

  slots.reserve(pattern.rows.size());
  for (Index j = 0; j < size(); ++j) {
    for (Index p = pattern.starts[j]; p < pattern.starts[j + 1]; ++p) {
      const auto [column, row] = std::minmax(rank[j], rank[pattern.rows[p]]);
      const auto first = rows.begin();
      slots.push_back(std::lower_bound(first + starts[column], first + starts[column + 1], row) - first);
    }
  }
}

}  // namespace tmbpy::sparse
