#include "plan/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tmbpy {

Evaluator::Evaluator(const Decomposition& parts, const Lifting& lifting, int threads)
    : parts_(parts),
      lifted_nodes_(lifting.nodes),
      outer_(parts.coefficients.schedule()),
      lifted_(lifted_nodes_),
      coefficients_(parts.coefficients.initial()),
      sensitivities_(parts.outer_count > 0 ? coefficients_.size() : 0),
      u_(parts.inner_count),
      spare_(parts.inner_count),
      batched_(parts.batched, threads, coefficients_.data(), sensitivities_.data()),
      general_(parts.general, threads) {}

void Evaluator::set_outer(const double* theta) {
  stopwatch.time(Phase::coefficients, [&] {
    const std::vector<NodeId>& leaves = parts_.coefficients.schedule().leaves;
    // Differences move few parameters, and often none that a costly determinant or series depends on.
    std::uint64_t moved = 0;
    for (Slot slot = 0; slot < leaves.size(); ++slot) {
      const double& value = theta[parts_.outer_positions[leaves[slot]]];
      if (std::memcmp(&value, &outer_.values[slot], sizeof value) != 0) moved |= Coefficients::bit(slot);
      outer_.values[slot] = value;
    }
    std::exchange(is_outer_whole_, false) ? outer_.update(parts_.coefficients.runs_reading(moved))
                                          : outer_.forward();
    is_outer_whole_ = true;
    has_outer_ties_ = outer_.has_ties();
    has_nearby_coefficients_ = false;
    if (parts_.batched.entries_vary) batched_.restore_entries();
    parts_.coefficients.refresh(outer_.values.data(), coefficients_.data());
    if (parts_.batched.entries_vary) batched_.screen_entries();
    for (Slot slot = 0; slot < lifted_nodes_.leaves.size(); ++slot) {
      if (const Index k = parts_.outer_positions[lifted_nodes_.leaves[slot]]; k >= 0)
        lifted_.values[slot] = theta[k];
    }
  });
}

Total Evaluator::evaluate(const double* u, bool with_curvature, double* gradient) {
  std::copy_n(u, u_.size(), u_.begin());
  return lifted_nodes_.outputs.empty() ? evaluate_here(with_curvature, gradient) : evaluate_lifted(gradient);
}

// With λ = 0 the plan gives the slopes of f by s. Carried back to u, they leave at each lifted node its λ.
Total Evaluator::evaluate_lifted(double* gradient) {
  const std::vector<NodeId>& leaves = lifted_nodes_.leaves;
  const std::vector<Slot>& outputs = lifted_nodes_.outputs;
  const std::size_t first = u_.size() - 2 * outputs.size();
  const auto for_each_effect = [&](auto visit) {
    for (Slot slot = 0; slot < leaves.size(); ++slot)
      if (const Index j = parts_.inner_positions[leaves[slot]]; j >= 0) visit(slot, j);
  };
  stopwatch.time(Phase::general_path, [&] {
    for_each_effect([&](Slot slot, Index j) { lifted_.values[slot] = u_[j]; });
    lifted_.forward();
    if (lifted_.has_ties())
      lifted_.break_ties([&](Slot leaf) { return nearby_value(lifted_.values[leaf], leaves[leaf]); }, false);
  });
  for (std::size_t k = 0; k < outputs.size(); ++k)
    u_[first + 2 * k] = lifted_.values[outputs[k]], u_[first + 2 * k + 1] = 0;
  const Total total = evaluate_here(false, gradient);
  stopwatch.time(Phase::general_path, [&] {
    double* adjoints = lifted_.clear_adjoints();
    for (std::size_t k = 0; k < outputs.size(); ++k) adjoints[outputs[k]] = gradient[first + 2 * k];
    lifted_.reverse();
    for_each_effect([&](Slot slot, Index j) { gradient[j] += adjoints[slot]; });
    for (std::size_t k = 0; k < outputs.size(); ++k) u_[first + 2 * k + 1] = adjoints[outputs[k]];
  });
  std::fill(gradient + first, gradient + u_.size(), 0);
  lacks_multipliers_ = true;
  return total;
}

void Evaluator::take_in_multipliers(bool with_curvature) {
  if (lacks_multipliers_) evaluate_here(with_curvature, spare_.data());
  lacks_multipliers_ = false;
}

Total Evaluator::evaluate_here(bool with_curvature, double* gradient) {
  nearby_.reset();
  const Total total = evaluate_parts(with_curvature, gradient);
  if (std::isfinite(total.value) && (has_outer_ties_ || batched_.has_ties() || general_.has_ties())) {
    find_nearby_point();
    evaluate_parts(with_curvature, gradient);
  }
  return total;
}

void Evaluator::find_nearby_point() {
  nearby_u_.resize(u_.size());
  for (std::size_t k = 0; k < parts_.inner_positions.size(); ++k) {
    if (const Index j = parts_.inner_positions[k]; j >= 0) nearby_u_[j] = nearby_value(u_[j], k);
  }
  if (!lifted_nodes_.outputs.empty() && lifted_.has_ties()) {
    for (std::size_t k = 0, count = lifted_nodes_.outputs.size(); k < count; ++k)
      nearby_u_[u_.size() - 2 * (count - k)] = lifted_.nearby[lifted_nodes_.outputs[k]];
  }
  if (!has_nearby_coefficients_) {
    const std::vector<NodeId>& leaves = parts_.coefficients.schedule().leaves;
    is_outer_whole_ = false;
    outer_.break_ties([&](Slot leaf) { return nearby_value(outer_.values[leaf], leaves[leaf]); }, false);
    nearby_coefficients_ = coefficients_;
    parts_.coefficients.refresh(outer_.nearby.data(), nearby_coefficients_.data());
    has_nearby_coefficients_ = true;
  }
  nearby_ = {nearby_u_.data(), nearby_coefficients_.data()};
}

Total Evaluator::evaluate_parts(bool with_curvature, double* gradient) {
  has_curvature_ = with_curvature;
  const InnerPoint* nearby = nearby_ ? &*nearby_ : nullptr;
  Total total = stopwatch.time(
      Phase::terms, [&] { return batched_.evaluate(u_.data(), nearby, with_curvature, gradient); });
  if (!parts_.general.empty()) {
    total += stopwatch.time(Phase::general_path, [&] {
      return general_.evaluate({u_.data(), coefficients_.data()}, nearby, with_curvature, gradient);
    });
  }
  total += {coefficients_[0], std::abs(coefficients_[0])};
  return total;
}

void Evaluator::share_out(std::vector<double>& shares) const {
  shares.assign(u_.size(), 0);
  batched_.add_shares(shares.data());
  general_.add_shares(shares.data());
}

void Evaluator::hessian(const HessianPlan& plan, double* values) {
  take_in_multipliers(true);
  if (!has_curvature_)
    stopwatch.time(Phase::terms,
                   [&] { batched_.evaluate(u_.data(), nearby_ ? &*nearby_ : nullptr, true, spare_.data()); });
  has_curvature_ = true;
  stopwatch.time(Phase::assembly, [&] { batched_.assemble_hessian(plan.pattern, plan.products, values); });
  if (parts_.general.empty()) return;
  stopwatch.time(Phase::general_path, [&] { general_.add_hessian(plan.coloring, values); });
}

void Evaluator::share_out_at(const double* u, const Homes& homes, std::vector<double>& shares) {
  shares.assign(u_.size(), 0);
  stopwatch.time(Phase::terms, [&] { batched_.add_shares_at(u, homes.data(), shares.data()); });
  if (parts_.general.empty()) return;
  stopwatch.time(Phase::general_path, [&] {
    general_.add_shares_at({u, coefficients_.data()}, &homes[parts_.batched.term_count], shares.data());
  });
}

void Evaluator::add_weighted_gradient(const double* u, const Homes& homes, const double* weights,
                                      double* by_u) {
  stopwatch.time(Phase::terms, [&] { batched_.add_weighted_gradient(u, homes.data(), weights, by_u); });
  if (parts_.general.empty()) return;
  stopwatch.time(Phase::general_path, [&] {
    general_.add_weighted_gradient({u, coefficients_.data()}, &homes[parts_.batched.term_count], weights,
                                   by_u, sensitivities_.data());
  });
}

// A finished gradient leaves zeros, but Ctrl-C may have stopped one.
void Evaluator::clear_outer_gradient() {
  if (has_sensitivities_) std::fill(sensitivities_.begin(), sensitivities_.end(), 0);
  has_sensitivities_ = !sensitivities_.empty();
}

void Evaluator::begin_outer_gradient(const HessianPlan& plan, const double* weights, double* by_u) {
  stopwatch.time(Phase::terms, [&] {
    batched_.add_hessian_derivatives(plan.pattern, plan.products, weights, u_.data(), by_u);
  });
  if (parts_.general.empty()) return;
  stopwatch.time(Phase::general_path, [&] {
    general_.add_hessian_derivatives(plan.coloring, weights, by_u, sensitivities_.data());
  });
}

void Evaluator::finish_outer_gradient(const HessianPlan* plan, const double* direction, double* gradient) {
  take_in_multipliers(false);
  if (!plan) {
    std::fill(spare_.begin(), spare_.end(), 0);
    direction = spare_.data();
  }
  stopwatch.time(Phase::terms, [&] { batched_.add_gradient_derivatives(u_.data(), direction); });
  if (!parts_.general.empty()) {
    stopwatch.time(Phase::general_path, [&] {
      general_.add_sensitivities(sensitivities_.data());
      if (plan) general_.add_gradient_derivatives(direction, sensitivities_.data());
    });
  }

  stopwatch.time(Phase::coefficients, [&] {
    const Schedule& schedule = parts_.coefficients.schedule();
    sensitivities_[0] = 1;
    double* adjoints = outer_.clear_adjoints();
    parts_.coefficients.pull_back(sensitivities_.data(), adjoints);
    has_sensitivities_ = false;
    outer_.reverse();
    std::fill_n(gradient, parts_.outer_count, 0);
    for (Slot slot = 0; slot < schedule.leaves.size(); ++slot)
      gradient[parts_.outer_positions[schedule.leaves[slot]]] = adjoints[slot];
  });
}

}  // namespace tmbpy
