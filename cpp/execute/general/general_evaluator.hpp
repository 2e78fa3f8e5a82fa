// The general part g(u, c) at one point, owned by one thread, which may call in others. Pieces are added in
// their order, so no result depends on the number of threads. Each method adds to its outputs.
#pragma once

#include "execute/general/coloring.hpp"
#include "execute/sweep/total.hpp"

namespace tmbpy {

class GeneralEvaluator {
 public:
  GeneralEvaluator(const GeneralPart& part, int threads);

  // Moves to (u, c), and returns g. A second call with `nearby` breaks ties as they are there.
  Total evaluate(const InnerPoint& point, const InnerPoint* nearby, bool with_curvature, double* gradient);
  bool has_ties() const;
  // Adds each summand to the place of one variable that it reads.
  void add_shares(double* shares) const;
  // These two move to (u, c), and leave no gradient. The first adds each summand to its home among the
  // shares.
  void add_shares_at(const InnerPoint& point, const std::int32_t* homes, double* shares);
  // The derivatives by u and c of the sum in which each summand has the weight of its home.
  void add_weighted_gradient(const InnerPoint& point, const std::int32_t* homes, const double* weights,
                             double* by_u, double* sensitivities);
  // ∂g/∂c.
  void add_sensitivities(double* sensitivities) const;

  void add_hessian(const Coloring& coloring, double* hessian);
  // The derivatives of Σ weights × hessian, by u and by c.
  void add_hessian_derivatives(const Coloring& coloring, const double* weights, double* by_u,
                               double* sensitivities);
  // The derivative of directionᵀ ∂g/∂u by c.
  void add_gradient_derivatives(const double* direction, double* sensitivities);

 private:
  struct State {
    explicit State(const GeneralPart::Piece& piece) : piece(piece), sweep(piece.schedule) {}

    const GeneralPart::Piece& piece;
    Sweep sweep;
    std::size_t first_summand = 0;
    Total total;
    std::vector<double> results;  // of a pass in lanes. Empty if the piece had no part in it.
    bool needs_care = false;      // since some such pass has met 0 times NaN
  };

  template <class Job>
  void for_each_piece(Job job);
  double leaf_value(const GeneralPart::Piece& piece, const InnerPoint& point, Slot leaf) const;
  void move_to(State& state, const InnerPoint& point, int order) const;
  template <class Home>
  static void add_shares(const State& state, const Home* homes, std::size_t count, double* shares);
  // Sweeps the directions in `seeds_`, and at order 2 those in `partners_` beside them. Then collect(piece,
  // lanes, results) takes what it wants from the adjoints of the leaves.
  template <class Collect>
  void sweep_lanes(int order, int vector_count, Collect collect);
  bool seed(const GeneralPart::Piece& piece, int order, SweepLanes& lanes) const;
  // Adds a number for each of a piece's leaves, where the arrays are not null.
  void add_from_leaves(const State& state, const double* numbers, double* by_u, double* sensitivities) const;

  const GeneralPart& part_;
  int threads_;
  std::vector<State> states_;
  std::vector<SweepLanes> lanes_;                    // of each thread
  std::vector<double> seeds_, partners_, products_;  // by variable and lane
};

}  // namespace tmbpy
