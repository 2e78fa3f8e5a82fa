// Evaluates a plan for one thread: the Laplace approximation
//
//     L(θ) = f(û, θ) + ½ log det H − (q / 2) log 2π,
//
// its exact gradient, and what inference needs at the mode. H is the Hessian by the random effects u, x is
// all free parameters, and r the adreported values.
#pragma once

#include <optional>

#include "integrate/mode_finder.hpp"
#include "integrate/quadrature.hpp"

namespace tmbpy {

class TMBPY_API Workspace {
 public:
  using Vector = std::vector<double>;

  // A `rule` of several nodes makes L and its gradient those of adaptive quadrature.
  Workspace(std::shared_ptr<const Plan> plan, InnerSettings settings, int threads, QuadratureRule rule = {});
  Workspace(const Workspace&) = delete;

  // Finds the mode from `start`, fastest if that is the last. Where it fails it is not finite, and sets
  // failure(). With a `slack`, as in ModeFinder, the value is corrected to first order for ending short.
  double laplace(const Vector& theta, const double* start, Index start_size, double slack);
  double shortfall() const { return finder_ ? finder_->remaining_length() : 0; }
  bool is_short() const { return is_at_mode_ && finder_ && finder_->is_short(); }
  void forget() {
    if (finder_) finder_->forget();
    if (scout_) scout_->forget();
    has_scout_failed_ = false;
  }
  Failure failure() const { return failure_; }
  Index failed_effect() const {
    return finder_ && finder_->failed_effect < plan_->effect_count() ? finder_->failed_effect : -1;
  }
  bool met_indefinite() const { return finder_ && finder_->met_indefinite; }
  void copy_mode(double* to) const;  // a number for each random effect

  // At the last successful laplace(), with no joint() or hessian() since.
  Vector gradient();
  // The gradient of f(û(θ), θ), which is L's without its log determinant, at a θ so near that one solve with
  // the old factor moves the mode. It leaves the mode, but may be called again.
  Vector profile_gradient(const Vector& theta);
  Vector
  mean_shift();  // from the mode to the mean of u, to first order in the skewness. It needs fixed effects.
  Vector inner_hessian();       // on the pattern of plan().hessian(), which includes any lifted unknowns
  Vector curvatures();          // the diagonal of H. Where nodes are lifted, it gives only the scale.
  Vector solve(Vector b);       // H⁻¹ b
  Vector solve_root(Vector z);  // turns standard normal draws into draws with precision H
  Vector mode_variances();      // the diagonal of H⁻¹
  double noise();               // roughly the rounding error that u causes. After gradient() it costs little.
  // aᵀ H⁻¹ a for each r, where a = ∂r/∂u. Unless it must `persist`, it gives up where the r share so much
  // that with_squared_reports() is faster.
  std::optional<Vector> report_variances(bool persist);

  std::pair<double, Vector> joint(const Vector& x);  // f and its gradient, with nothing integrated out
  // On the pattern of plan().hessian(), for a plan without random effects.
  Vector hessian(const Vector& x);

  Vector report_values(const Vector& x) const;
  Vector report_tangents(const Vector& x, const Vector& directions, Index count) const;  // (∂r/∂x) directions
  Vector report_gradient(const Vector& x, const Vector& weights) const;                  // (∂r/∂x)ᵀ weights
  bool branches_hold(const Vector& x) const;

  const Plan& plan() const { return *plan_; }
  const Stopwatch& stopwatch() const { return evaluator_.stopwatch; }

 private:
  // False if there are no random effects.
  bool require_mode() const;
  void require_parameters(const Vector& x) const;
  const double* scout(const double* start, double slack);
  void ensure_inverse();
  Vector apply_factor(void (Cholesky::*apply)(double*), Vector x);
  Vector merge(const Vector& outer, const Vector& inner) const;

  std::shared_ptr<const Plan> plan_;
  Evaluator evaluator_;
  // Where the factor is dear, the scout finds the mode by iterations, so that one factor is enough.
  std::optional<ModeFinder> finder_, scout_;
  bool has_scout_failed_ = false;
  std::optional<Quadrature> quadrature_;
  Failure failure_ = Failure::none;
  bool is_at_mode_ = false, is_beside_mode_ = false;
  Vector theta_, mean_shift_;
  double correction_ = 0;  // how the value would change along the remaining step. gradient() sets it.
  std::optional<Vector> gradient_;
  // H⁻¹ on the pattern of H, with its diagonal halved, since the other entries count twice.
  Vector inverse_;
  double inflation_ = 0;
  bool has_inverse_ = false;
};

}  // namespace tmbpy
