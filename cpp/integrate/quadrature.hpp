// Adaptive Gauss-Hermite quadrature over a forest of clusters (Pinheiro and Chao, 2006), as a correction of
// the Laplace approximation.
//
// With H = C Cᵀ factored from the leaves up, the nodes are u = û + C⁻ᵀ z, so an effect moves only with its
// own z and those of its ancestors. All effects of one level take the same z at once. So each point of the
// grid is one pass over the model, and there are as many as one path of the forest needs.
#pragma once

#include "plan/clusters.hpp"
#include "plan/evaluator.hpp"

namespace tmbpy {

// For the standard normal: the nodes z, and the logs of their weights plus z² / 2.
struct QuadratureRule {
  std::vector<double> nodes, log_weights;
};

class Quadrature {
 public:
  using Vector = std::vector<double>;

  Quadrature(const Clusters& clusters, const SymmetricPattern& pattern, QuadratureRule rule,
             Evaluator& evaluator);

  // What to add to the Laplace approximation. Both of these leave the evaluator at the mode.
  double correction(const Vector& mode, const Vector& hessian);
  // After that, adds its derivatives by the mode and by the entries of the Hessian. Those by θ join the
  // evaluator's outer gradient.
  void add_derivatives(const Vector& mode, Vector& by_mode, Vector& by_hessian);

 private:
  // Calls visit(rank, level) in order of rank, or in reverse.
  template <class Visit>
  void downwards(Visit visit) const;
  template <class Visit>
  void upwards(Visit visit) const;
  // Calls visit(rank, level) for each ancestor.
  template <class Visit>
  void for_each_ancestor(Index rank, int level, Visit visit) const;
  // Calls visit(rank, entry of its table) for the effects whose tables hold a point of the grid.
  template <class Visit>
  void for_each_entry(Index point, Visit visit);

  void factorize(const Vector& hessian);
  void differentiate_factor(Vector& by_factor) const;
  void move_to(Index point, const Vector& mode);
  double sum_tables();

  const Clusters& clusters_;
  const QuadratureRule rule_;
  Evaluator& evaluator_;
  const Index size_, depth_;
  std::vector<Index> point_counts_{1};  // of the grid over the first k levels
  std::vector<Index> slots_;            // where each entry of H lies in the factor
  Vector factor_;  // by rank: the entries for each level's ancestor, and then the diagonal
  // For each level, by point and then by effect: its share of -f, and at last the point's posterior weight.
  std::vector<Vector> tables_;
  Vector moves_, u_, gradient_;  // the first by rank
};

}  // namespace tmbpy
