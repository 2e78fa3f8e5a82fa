// The general part g(u, c) at one point, owned by one thread. Each method adds to its outputs.
#pragma once

#include "execute/general/coloring.hpp"

namespace tmbpy {

// Every second derivative that the part's operations have.
Buffer<Bend> list_bends(const GeneralPart& part);

class GeneralEvaluator {
 public:
  explicit GeneralEvaluator(const GeneralPart& part)
      : part_(part), sweep_(part.schedule), adjoints_(part.schedule.size()) {}

  // Moves to (u, c), and returns g. A second call with `nearby` breaks ties as they are there.
  double evaluate(const InnerPoint& point, const InnerPoint* nearby, double* gradient);
  bool has_ties() const { return sweep_.has_ties(); }
  // ∂g/∂c.
  void add_sensitivities(double* sensitivities) const;

  void add_hessian(const Buffer<Bend>& bends, const Coloring& coloring, double* hessian);

  // These need add_hessian() at the same point.
  // The derivatives of Σ weights × hessian, by u and by c.
  void add_hessian_derivatives(const Buffer<Bend>& bends, const Coloring& coloring, const double* weights,
                               double* by_u, double* sensitivities);
  // The derivative of directionᵀ gradient, by c.
  void add_gradient_derivatives(const Buffer<Bend>& bends, const double* direction, double* sensitivities);

 private:
  // A direction at every slot, and what it does to every adjoint.
  struct Directions {
    const LaneSweeps* sweeps = nullptr;
    Buffer<double> tangents, adjoints;

    Motion lane(int k) { return {{&tangents[k], sweeps->width}, {&adjoints[k], sweeps->width}}; }
  };

  void clear_seeds(const LaneSweeps& sweeps, Directions& directions) const;
  void find_curvatures(Buffer<double>& curvatures);
  void multiply_by_hessian(const Buffer<Bend>& bends, Directions& directions);
  void add_local_third_derivatives(const Buffer<double>& crossings, Buffer<double>& result);
  // From one number for each leaf, `stride` apart. Either output may be null.
  void add_from_leaves(const double* values, int stride, double* by_u, double* sensitivities) const;

  const GeneralPart& part_;
  Sweep sweep_;
  Buffer<double> adjoints_;
  Buffer<double> curvatures_, weighted_curvatures_;  // of each bend, and that times its node's adjoint
  Directions seeds_, weights_;
  Buffer<double> crossings_, couplings_, second_tangents_, third_;
};

}  // namespace tmbpy
