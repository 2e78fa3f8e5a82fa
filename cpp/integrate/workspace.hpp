// Evaluates a plan for one thread: the Laplace approximation
//
//     L(θ) = f(û, θ) + ½ log det H − (q / 2) log 2π,
//
// its exact gradient, and what inference needs at the mode. src/tmbpy/_core.pyi describes each method.
#pragma once

#include <optional>

#include "integrate/mode_finder.hpp"

namespace tmbpy {

class TMBPY_API Workspace {
 public:
  using Vector = std::vector<double>;

  Workspace(std::shared_ptr<const Plan> plan, InnerSettings settings, int threads);
  Workspace(const Workspace&) = delete;

  double laplace(const Vector& theta, const Vector& start);
  void forget() {
    if (finder_) finder_->forget();
  }
  Failure failure() const { return failure_; }
  Index failed_effect() const { return finder_ ? finder_->failed_effect : -1; }
  bool met_indefinite() const { return finder_ && finder_->met_indefinite; }
  Vector mode() const { return finder_ ? finder_->mode : Vector(); }

  // At the last successful laplace().
  Vector gradient();
  Vector inner_hessian();
  Vector solve(Vector b);
  Vector solve_root(Vector z);
  Vector mode_variances();
  double noise();
  Vector report_variances();

  std::pair<double, Vector> joint(const Vector& x);
  // On the pattern of plan().hessian(), for a plan without random effects.
  Vector hessian(const Vector& x);

  Vector report_values(const Vector& x) const;
  Vector report_tangents(const Vector& x, const Vector& directions, Index count) const;
  Vector report_gradient(const Vector& x, const Vector& weights) const;
  bool branches_hold(const Vector& x) const;

  const Plan& plan() const { return *plan_; }
  const Stopwatch& stopwatch() const { return evaluator_.stopwatch; }

 private:
  // False if there are no random effects.
  bool require_mode() const;
  void require_parameters(const Vector& x) const;
  Vector inverse_subset();
  Vector merge(const Vector& outer, const Vector& inner) const;

  std::shared_ptr<const Plan> plan_;
  Evaluator evaluator_;
  std::optional<ModeFinder> finder_;
  Failure failure_ = Failure::none;
  bool is_at_mode_ = false;
  Vector theta_;
  std::optional<Vector> gradient_, variances_;
};

}  // namespace tmbpy
