#include "numeric/sparse/ordering.hpp"

#include <Eigen/OrderingMethods>
#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "base/interrupt.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::sparse {
namespace {

Rows (*nested_dissection)(const Graph&) = nullptr;

// Dissection takes as long as about 30,000 flops of factorisation for each edge. A fit does the work of some
// 200 factorisations, of which a better order saves a tenth or more.
constexpr double flops_per_edge_worth_dissecting = 1500;
constexpr double flops_worth_dissecting = 1e6;  // beside those, for the call itself

// Minimum degree takes about a tenth of a second for this many entries, which nobody needs to interrupt.
constexpr Index entries_ordered_at_once = 100'000;

// An entry of the factor is also cleared, scattered and read in solves.
constexpr double flops_per_entry = 30;
constexpr double slight_fill = 1.1;      // no order could save enough of this to repay the search
constexpr double dense_row_factor = 10;  // times the root of the size, as in Amestoy, Davis and Duff's AMD
constexpr double work_per_entry = 3;     // the most integers that either library needs

// Minimum degree takes as long for each edge as a fit does for this many dense flops in its factor.
constexpr double dense_flops_per_edge = 400, edges_worth_a_shortcut = 10'000;

double cost(const Elimination& elimination) {
  return elimination.flops + flops_per_entry * elimination.entries;
}

Rows minimum_degree(const Graph& graph) {
  struct Problem {
    Eigen::SparseMatrix<char> lower;
    Eigen::AMDOrdering<int>::PermutationType order;
  };
  const auto problem = std::make_shared<Problem>();
  auto& [lower, order] = *problem;
  lower.resize(graph.size(), graph.size());
  lower.reserve(static_cast<Index>(graph.items.size() / 2) + graph.size());
  for (Index j = 0; j < graph.size(); ++j) {
    lower.startVec(j);
    lower.insertBack(j, j) = 1;
    for (const std::int32_t row : graph[j])
      if (row > j) lower.insertBack(row, j) = 1;
  }
  lower.finalize();
  const auto solve = [problem] {
    Eigen::AMDOrdering<int>()(problem->lower.selfadjointView<Eigen::Lower>(), problem->order);
  };
  lower.nonZeros() <= entries_ordered_at_once ? solve() : run_interruptibly(solve);
  return Rows(order.indices().data(), order.indices().data() + graph.size());
}

Graph subgraph(const Graph& graph, const Rows& kept) {
  Rows number(graph.size(), -1);
  for (std::size_t k = 0; k < kept.size(); ++k) number[kept[k]] = static_cast<std::int32_t>(k);
  Graph result;
  for (const std::int32_t row : kept) {
    for (const std::int32_t neighbour : graph[row])
      if (number[neighbour] >= 0) result.items.push_back(number[neighbour]);
    result.end_list();
  }
  return result;
}

// Crossed effects have many rows that do not touch each other, around a small core. Minimum degree would take
// those first too, but slowly. Empty unless the core costs little even if it fills in.
Rows around_small_core(const Graph& graph) {
  const double edges = static_cast<double>(graph.items.size()) / 2;
  if (edges < edges_worth_a_shortcut) return {};
  const Rows by_degree = collect<std::int32_t>(graph.size(), [&](auto add) {
                           for (std::int32_t row = 0; row < graph.size(); ++row) add(graph[row].size(), row);
                         }).items;
  std::vector<bool> is_core(graph.size());
  double core = 0;
  for (const std::int32_t row : by_degree) {
    if (is_core[row] && std::pow(++core, 3) / 3 > dense_flops_per_edge * edges) return {};
    if (is_core[row]) continue;
    for (const std::int32_t neighbour : graph[row]) is_core[neighbour] = true;
  }
  Rows order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](std::int32_t row) { return !is_core[row]; });
  return order;
}

Elimination choose_elimination(const Graph& graph) {
  // Rows that touch much of the matrix go last in any good order, and would only slow the search for one.
  const double size = static_cast<double>(graph.size()), edges = static_cast<double>(graph.items.size()) / 2;
  const double dense_degree = dense_row_factor * std::sqrt(size) + 2 * edges / size;
  Rows sparse_rows, dense_rows;
  for (std::int32_t row = 0; row < graph.size(); ++row)
    (static_cast<double>(graph[row].size()) > dense_degree ? dense_rows : sparse_rows).push_back(row);
  const auto before_dense_rows = [&](Rows order) {
    order.insert(order.end(), dense_rows.begin(), dense_rows.end());
    return eliminate(graph, order);
  };

  // Banded, block-diagonal and dense matrices are best as they stand.
  Elimination best = before_dense_rows(sparse_rows);
  if (best.entries <= slight_fill * (size + edges)) return best;
  // Both libraries index their work space with 32 bits.
  if (work_per_entry * (size + edges) > std::numeric_limits<std::int32_t>::max())
    fail(ErrorKind::memory, "a sparse matrix with %.0f entries is too large to reorder", size + 2 * edges);

  if (const Rows order = around_small_core(graph); !order.empty()) {
    if (order == best.order) return best;
    Elimination candidate = eliminate(graph, order);
    return cost(candidate) < cost(best) ? candidate : best;
  }

  const Graph rest = subgraph(graph, sparse_rows);
  const auto consider = [&](Rows order) {
    if (order.empty()) return;
    for (std::int32_t& row : order) row = sparse_rows[row];
    Elimination candidate = before_dense_rows(std::move(order));
    if (cost(candidate) < cost(best)) best = std::move(candidate);
  };
  if (rest.items.empty()) return best;
  consider(minimum_degree(rest));
  if (nested_dissection && best.flops > flops_worth_dissecting + flops_per_edge_worth_dissecting * edges)
    consider(nested_dissection(rest));
  return best;
}

}  // namespace

void set_nested_dissection(Rows (*dissect)(const Graph&)) { nested_dissection = dissect; }

OrderedPattern::OrderedPattern(const SymmetricPattern& pattern)
    : pattern(pattern), graph(graph_of(pattern)), elimination(choose_elimination(graph)) {}

}  // namespace tmbpy::sparse
