#include "integrate/workspace.hpp"

#include <cfloat>
#include <cmath>

#include "execute/sweep/outputs.hpp"
#include "numeric/dense/vectors.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = Workspace::Vector;

constexpr double log_2_pi = 1.8378770664093456;

void require_size(Index given, Index size, const char* what) {
  if (given != size) fail(ErrorKind::value, "expected %td %s, but got %td", size, what, given);
}

void require_size(const Vector& values, Index size, const char* what) {
  require_size(static_cast<Index>(values.size()), size, what);
}

Vector select(const Vector& x, const std::vector<std::int32_t>& positions) {
  Vector part;
  for (std::size_t k = 0; k < x.size(); ++k) {
    if (positions[k] >= 0) part.push_back(x[k]);
  }
  return part;
}

}  // namespace

Workspace::Workspace(std::shared_ptr<const Plan> plan, InnerSettings settings, int threads,
                     QuadratureRule rule)
    : plan_(std::move(plan)), evaluator_(plan_->parts, plan_->lifting, std::max(threads, 1)) {
  if (plan_->integrates) finder_.emplace(*plan_, evaluator_, settings, std::max(threads, 1));
  if (plan_->has_dear_factor() && !settings.is_iterative)
    scout_.emplace(*plan_, evaluator_, InnerSettings{settings.tolerance / 2, settings.max_iterations, true},
                   1);
  if (plan_->integrates && rule.nodes.size() > 1)
    quadrature_.emplace(plan_->clusters(), plan_->hessian().pattern, std::move(rule), evaluator_);
}

bool Workspace::require_mode() const {
  if (!is_at_mode_) fail(ErrorKind::runtime, "the workspace is not at a mode");
  return plan_->integrates;
}

void Workspace::require_parameters(const Vector& x) const {
  require_size(x, plan_->parameter_count(), "parameters");
}

Vector Workspace::merge(const Vector& outer, const Vector& inner) const {
  const Decomposition& parts = plan_->parts;
  Vector x(plan_->parameter_count());
  for (std::size_t k = 0; k < x.size(); ++k) {
    x[k] = parts.inner_positions[k] < 0 ? outer[parts.outer_positions[k]] : inner[parts.inner_positions[k]];
  }
  return x;
}

// Returns where the exact search should start.
const double* Workspace::scout(const double* start, double slack) {
  if (!scout_ || has_scout_failed_ || finder_->met_indefinite) return start;
  if ((has_scout_failed_ = scout_->find(start, std::min(slack, DBL_MIN)) != Failure::none)) return start;
  finder_->forget();
  return scout_->mode.data();
}

double Workspace::laplace(const Vector& theta, const double* start, Index start_size, double slack) {
  is_at_mode_ = is_beside_mode_ = false;
  gradient_.reset();
  has_inverse_ = false;
  theta_ = theta;
  double value;
  if (plan_->integrates) {
    require_size(theta, plan_->parts.outer_count, "fixed effects");
    require_size(start_size, plan_->effect_count(), "random effects");
    evaluator_.set_outer(theta.data());
    // Beside the passes over a grid, ending short of the mode would save nothing.
    failure_ = finder_->find(scout(start, slack), quadrature_ ? std::min(slack, DBL_MIN) : slack);
    // f = +∞ says that the data are impossible, which is worth passing on.
    const bool is_impossible = failure_ == Failure::not_finite && finder_->value > 0;
    if (failure_ != Failure::none) return is_impossible ? finder_->value : NAN;
    value = finder_->value +
            0.5 * (finder_->factor->log_determinant() - static_cast<double>(start_size) * log_2_pi);
    if (quadrature_) value += quadrature_->correction(finder_->mode, finder_->hessian);
    if (!std::isfinite(value)) failure_ = Failure::not_finite;
  } else {
    std::tie(value, gradient_) = joint(theta);
    failure_ = std::isfinite(value) ? Failure::none : Failure::not_finite;
  }
  is_at_mode_ = failure_ == Failure::none;
  if (!is_short()) return value;
  correction_ = 0;
  gradient();
  return std::isfinite(correction_) ? value + correction_ : value;
}

void Workspace::copy_mode(double* to) const {
  if (!finder_) return;
  const double *mode = finder_->mode.data(), *step = finder_->remaining_step().data();
  if (is_short())
    std::transform(mode, mode + plan_->effect_count(), step, to, std::plus());
  else
    std::copy_n(mode, plan_->effect_count(), to);
}

void Workspace::ensure_inverse() {
  if (has_inverse_) return;
  inverse_.resize(finder_->hessian.size());
  evaluator_.stopwatch.time(Phase::inverse_subset, [&] { finder_->factor->inverse_subset(inverse_.data()); });
  const SymmetricPattern& pattern = plan_->hessian().pattern;
  inflation_ = 0;
  for (Index j = 0; j < pattern.size(); ++j) {
    inflation_ += std::abs(finder_->hessian[pattern.starts[j]] * inverse_[pattern.starts[j]]);
    inverse_[pattern.starts[j]] /= 2;
  }
  has_inverse_ = true;
}

// d(½ log det H) = ½ tr(H⁻¹ dH) needs H⁻¹ only where H has entries. Let r be its derivative by u. The mode
// moves by -H⁻¹ ∂²f/∂u∂θ, which adds the derivative of vᵀ ∂f/∂u with v = -H⁻¹ r. Adding to r what is left of
// ∂f/∂u makes up, to first order, for stopping short of the mode.
Vector Workspace::gradient() {
  require_mode();
  if (gradient_) return *gradient_;
  Vector gradient(theta_.size());
  if (gradient.empty()) return gradient;
  const HessianPlan& plan = plan_->hessian();
  ensure_inverse();
  Vector &direction = mean_shift_, with_quadrature;
  direction.resize(finder_->mode.size());
  std::fill(direction.begin(), direction.end(), 0);
  evaluator_.clear_outer_gradient();
  if (quadrature_) {
    is_at_mode_ = false;  // if Ctrl-C stops this
    quadrature_->add_derivatives(finder_->mode, direction, with_quadrature = inverse_);
    is_at_mode_ = true;
  }
  evaluator_.begin_outer_gradient(plan, (quadrature_ ? with_quadrature : inverse_).data(), direction.data());
  for (std::size_t j = 0; j < direction.size(); ++j) direction[j] = -direction[j] - finder_->gradient[j];
  evaluator_.stopwatch.time(Phase::solves, [&] { finder_->factor->solve(direction.data()); });
  correction_ = dot(direction, finder_->gradient) + std::pow(finder_->remaining_length(), 2) / 2;
  evaluator_.finish_outer_gradient(&plan, direction.data(), gradient.data());
  return *(gradient_ = gradient);
}

Vector Workspace::profile_gradient(const Vector& theta) {
  if (!finder_ || !(is_at_mode_ || is_beside_mode_))
    fail(ErrorKind::runtime, "the workspace is not at a mode");
  require_size(theta, plan_->parts.outer_count, "fixed effects");
  is_at_mode_ = false, is_beside_mode_ = true;
  Vector gradient(theta.size()), &move = mean_shift_;
  move.resize(finder_->mode.size());
  evaluator_.set_outer(theta.data());
  evaluator_.evaluate(finder_->mode.data(), false, move.data());
  for (double& entry : move) entry = -entry;
  evaluator_.stopwatch.time(Phase::solves, [&] { finder_->factor->solve(move.data()); });
  evaluator_.clear_outer_gradient();
  evaluator_.finish_outer_gradient(&plan_->hessian(), move.data(), gradient.data());
  return gradient;
}

// It is the gradient's v.
Vector Workspace::mean_shift() {
  if (gradient().empty() || !plan_->integrates) return {};
  return {mean_shift_.begin(), mean_shift_.begin() + plan_->effect_count()};
}

Vector Workspace::inner_hessian() { return require_mode() ? finder_->hessian : Vector(); }

Vector Workspace::curvatures() {
  Vector diagonal = plan_->lifting.count() ? mode_variances()
                                           : Vector(require_mode() ? plan_->effect_count() : 0, HUGE_VAL);
  for (std::size_t j = 0; j < diagonal.size(); ++j)
    diagonal[j] = std::max(finder_->hessian[plan_->hessian().pattern.starts[j]], 1 / diagonal[j]);
  return diagonal;
}

Vector Workspace::apply_factor(void (Cholesky::*apply)(double*), Vector x) {
  require_size(x, require_mode() ? plan_->effect_count() : 0, "values");
  if (x.empty()) return x;
  x.resize(finder_->mode.size());
  (*finder_->factor.*apply)(x.data());
  x.resize(plan_->effect_count());
  return x;
}

Vector Workspace::solve(Vector b) { return apply_factor(&Cholesky::solve, std::move(b)); }

Vector Workspace::solve_root(Vector z) { return apply_factor(&Cholesky::solve_root, std::move(z)); }

Vector Workspace::mode_variances() {
  if (!require_mode()) return {};
  ensure_inverse();
  Vector variances(plan_->effect_count());
  for (std::size_t j = 0; j < variances.size(); ++j)
    variances[j] = 2 * inverse_[plan_->hessian().pattern.starts[j]];
  return variances;
}

// Rounding in the log determinant grows with each effect's variance over its variance given the others.
double Workspace::noise() {
  if (!require_mode()) return 0;
  ensure_inverse();
  return unit_rounding * inflation_ + finder_->graininess();
}

std::optional<Vector> Workspace::report_variances(bool persist) {
  // In entries of rows. Another plan costs some for each operation, and a lifted factor solves for each row.
  constexpr double at_once = 1e5, per_operation = 4, per_factor_entry = 0.05, solves = 50;
  Vector variances(plan_->reports.outputs.size());
  if (!require_mode()) return variances;
  double budget =
      at_once + per_operation * static_cast<double>(plan_->operation_count + plan_->reports.sources.size());
  const double solve_cost = plan_->lifting.count() ? per_factor_entry * plan_->cholesky->entries : 0;
  budget += solves * solve_cost;
  const auto visit = [&](Index k, Index count, const std::int32_t* rows, const double* values) {
    if (count > 0) variances[k] = finder_->factor->inverse_form(count, rows, values);
    budget -= count > 0 ? static_cast<double>(count) + solve_cost : 0;
    return persist || budget > 0;
  };
  if (!Outputs(plan_->reports, merge(theta_, finder_->mode))
           .for_each_row(plan_->parts.inner_positions, visit))
    return std::nullopt;
  return variances;
}

std::pair<double, Vector> Workspace::joint(const Vector& x) {
  require_parameters(x);
  is_at_mode_ = false;
  const Vector theta = select(x, plan_->parts.outer_positions);
  Vector u = select(x, plan_->parts.inner_positions);
  u.resize(plan_->parts.inner_count);
  Vector by_theta(theta.size()), by_u(u.size());
  evaluator_.set_outer(theta.data());
  const double value = evaluator_.evaluate(u.data(), false, by_u.data()).value;
  evaluator_.clear_outer_gradient();
  if (!theta.empty()) evaluator_.finish_outer_gradient(nullptr, nullptr, by_theta.data());
  return {value, merge(by_theta, by_u)};
}

Vector Workspace::hessian(const Vector& x) {
  if (plan_->integrates) fail(ErrorKind::runtime, "a plan with random effects has no exact Hessian");
  require_parameters(x);
  is_at_mode_ = false;
  Vector gradient(x.size()), values(plan_->hessian().pattern.entry_count());
  evaluator_.evaluate(x.data(), true, gradient.data());
  evaluator_.hessian(plan_->hessian(), values.data());
  return values;
}

Vector Workspace::report_values(const Vector& x) const {
  require_parameters(x);
  return Outputs(plan_->reports, x).values();
}

Vector Workspace::report_tangents(const Vector& x, const Vector& directions, Index count) const {
  require_parameters(x);
  require_size(directions, plan_->parameter_count() * count, "entries in the directions");
  return Outputs(plan_->reports, x).tangents(directions, count);
}

Vector Workspace::report_gradient(const Vector& x, const Vector& weights) const {
  require_parameters(x);
  require_size(weights, static_cast<Index>(plan_->reports.outputs.size()), "weights");
  return Outputs(plan_->reports, x).gradient(weights);
}

bool Workspace::branches_hold(const Vector& x) const {
  require_parameters(x);
  const Vector values = Outputs(plan_->branches, x).values();
  const auto agree = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  return std::equal(values.begin(), values.end(), plan_->branch_values.begin(), agree);
}

}  // namespace tmbpy
