#include "numeric/sparse/cholesky.hpp"

#include "numeric/sparse/factor.hpp"
#include "numeric/sparse/ordering.hpp"

namespace tmbpy {

std::shared_ptr<const CholeskyPlan> CholeskyPlan::analyze(const SymmetricPattern& pattern) {
  if (auto plan = sparse::tridiagonal_plan(pattern)) return plan;
  const sparse::Graph graph = sparse::graph_of(pattern);
  const sparse::Elimination elimination = sparse::choose_elimination(graph);
  // Flops over entries is the length of the column in which a typical entry lies.
  constexpr double length_worth_panels = 14;
  if (elimination.flops < length_worth_panels * elimination.entries)
    return sparse::simplicial_plan(pattern, graph, elimination);
  return sparse::supernodal_plan(pattern, graph, elimination);
}

}  // namespace tmbpy
