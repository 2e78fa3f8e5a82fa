#include "integrate/quadrature.hpp"

#include <algorithm>
#include <cmath>

#include "base/memory.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// A point whose weight is below this for every cluster changes no digit of the gradient.
constexpr double negligible_weight = 1e-20;

}  // namespace

Quadrature::Quadrature(const Clusters& clusters, const SymmetricPattern& pattern, QuadratureRule rule,
                       Evaluator& evaluator)
    : clusters_(clusters),
      rule_(std::move(rule)),
      evaluator_(evaluator),
      size_(pattern.size()),
      depth_(clusters.depth()),
      moves_(size_),
      u_(size_),
      gradient_(size_) {
  if (depth_ == 0) fail(ErrorKind::value, "the random effects do not fall into small clusters");
  for (Index level = 0; level < depth_; ++level) {
    const Index count = clusters.levels[level + 1] - clusters.levels[level];
    const double points = std::pow(rule_.nodes.size(), level + 1);
    require_memory(sizeof(double) * points * static_cast<double>(count), "the grid of the quadrature");
    point_counts_.push_back(static_cast<Index>(points));
    tables_.emplace_back(point_counts_.back() * count);
  }
  for (Index j = 0; j < size_; ++j) {
    for (Index k = pattern.starts[j]; k < pattern.starts[j + 1]; ++k) {
      const auto [upper, lower] = std::minmax(clusters.ranks[j], clusters.ranks[pattern.rows[k]]);
      const auto next_level = std::upper_bound(clusters.levels.begin(), clusters.levels.end(), upper);
      slots_.push_back(lower * depth_ + (next_level - clusters.levels.begin()) - 1);
    }
  }
}

template <class Visit>
void Quadrature::downwards(Visit visit) const {
  for (int level = 0; level < depth_; ++level)
    for (Index j = clusters_.levels[level]; j < clusters_.levels[level + 1]; ++j) visit(j, level);
}

template <class Visit>
void Quadrature::upwards(Visit visit) const {
  for (auto level = static_cast<int>(depth_); level-- > 0;)
    for (Index j = clusters_.levels[level + 1]; j-- > clusters_.levels[level];) visit(j, level);
}

template <class Visit>
void Quadrature::for_each_ancestor(Index rank, int level, Visit visit) const {
  while (level-- > 0) visit(rank = clusters_.parents[rank], level);
}

// The roots' nodes change fastest, so a level's table holds the first points of the grid.
template <class Visit>
void Quadrature::for_each_entry(Index point, Visit visit) {
  for (Index level = 0; level < depth_; ++level) {
    if (point >= point_counts_[level + 1]) continue;
    const Index first = clusters_.levels[level], count = clusters_.levels[level + 1] - first;
    for (Index k = 0; k < count; ++k) visit(first + k, tables_[level][point * count + k]);
  }
}

void Quadrature::factorize(const Vector& hessian) {
  factor_.assign(size_ * depth_, 0);
  for (std::size_t k = 0; k < slots_.size(); ++k) factor_[slots_[k]] = hessian[k];
  upwards([&](Index j, int level) {
    double* c = &factor_[j * depth_];
    c[level] = std::sqrt(c[level]);
    for (int k = 0; k < level; ++k) c[k] /= c[level];
    for_each_ancestor(j, level, [&](Index ancestor, int k) {
      for (int m = 0; m <= k; ++m) factor_[ancestor * depth_ + m] -= c[k] * c[m];
    });
  });
}

// The adjoint of that, in place.
void Quadrature::differentiate_factor(Vector& by_factor) const {
  downwards([&](Index j, int level) {
    const double* c = &factor_[j * depth_];
    double* by_c = &by_factor[j * depth_];
    for_each_ancestor(j, level, [&](Index ancestor, int k) {
      for (int m = 0; m <= k; ++m) {
        by_c[k] -= by_factor[ancestor * depth_ + m] * c[m];
        by_c[m] -= by_factor[ancestor * depth_ + m] * c[k];
      }
    });
    for (int k = 0; k < level; ++k) by_c[level] -= (by_c[k] /= c[level]) * c[k];
    by_c[level] /= 2 * c[level];
  });
}

void Quadrature::move_to(Index point, const Vector& mode) {
  Vector z;
  for (Index level = 0; level < depth_; ++level)
    z.push_back(rule_.nodes[point / point_counts_[level] % rule_.nodes.size()]);
  downwards([&](Index j, int level) {
    const double* c = &factor_[j * depth_];
    double rest = z[level];
    for_each_ancestor(j, level, [&](Index ancestor, int k) { rest -= c[k] * moves_[ancestor]; });
    moves_[j] = rest / c[level];
    u_[clusters_.effects[j]] = mode[clusters_.effects[j]] + moves_[j];
  });
}

// Integrates out each level in turn, which leaves the weights of its nodes given those above. Then it
// multiplies those down the forest. Returns the log of the whole integral.
double Quadrature::sum_tables() {
  const auto node_count = static_cast<Index>(rule_.nodes.size());
  const auto count_at = [&](int level) { return clusters_.levels[level + 1] - clusters_.levels[level]; };
  // Calls visit(first entry, step between its nodes, the parent's entry) for each point of the levels above.
  double total = 0;
  const auto for_each_line = [&](Index j, int level, auto visit) {
    const Index count = count_at(level), points = point_counts_[level];
    for (Index point = 0; point < points; ++point) {
      const Index parent =
          level ? point * count_at(level - 1) + clusters_.parents[j] - clusters_.levels[level - 1] : 0;
      visit(&tables_[level][point * count + j - clusters_.levels[level]], points * count,
            level ? tables_[level - 1][parent] : total);
    }
  };
  upwards([&](Index j, int level) {
    if (j % 64 == 0) poll_interrupt();
    for_each_line(j, level, [&](double* line, Index step, double& above) {
      double top = -HUGE_VAL, sum = 0;
      for (Index k = 0; k < node_count; ++k) top = std::max(top, line[k * step] += rule_.log_weights[k]);
      for (Index k = 0; k < node_count; ++k)
        sum += line[k * step] = top > -HUGE_VAL ? std::exp(line[k * step] - top) : 1;
      for (Index k = 0; k < node_count; ++k) line[k * step] /= sum;
      above += top + std::log(sum);
    });
  });
  downwards([&](Index j, int level) {
    if (level == 0) return;
    for_each_line(j, level, [&](double* line, Index step, double above) {
      for (Index k = 0; k < node_count; ++k) line[k * step] *= above;
    });
  });
  return total;
}

double Quadrature::correction(const Vector& mode, const Vector& hessian) {
  factorize(hessian);
  Vector at_mode, shares;
  evaluator_.share_out_at(mode.data(), clusters_.homes, at_mode);
  for (Index point = 0; point < point_counts_.back(); ++point) {
    move_to(point, mode);
    evaluator_.share_out_at(u_.data(), clusters_.homes, shares);
    // There is no mass outside the model's domain.
    for_each_entry(point, [&](Index j, double& entry) {
      entry = std::isnan(shares[j]) ? -HUGE_VAL : at_mode[j] - shares[j];
    });
  }
  evaluator_.evaluate(mode.data(), true, gradient_.data());
  return -sum_tables();
}

// The correction changes as the posterior mean of f(û + C⁻ᵀ z) - f(û) does, with the weights held.
void Quadrature::add_derivatives(const Vector& mode, Vector& by_mode, Vector& by_hessian) {
  Vector weights(size_, -1), by_factor(factor_.size()), by_move(size_);
  evaluator_.add_weighted_gradient(mode.data(), clusters_.homes, weights.data(), by_mode.data());
  for (Index point = 0; point < point_counts_.back(); ++point) {
    std::fill(weights.begin(), weights.end(), 0);
    for_each_entry(point,
                   [&](Index j, double weight) { weights[j] = weight > negligible_weight ? weight : 0; });
    if (*std::max_element(weights.begin(), weights.end()) == 0) continue;
    move_to(point, mode);
    std::fill(gradient_.begin(), gradient_.end(), 0);
    evaluator_.add_weighted_gradient(u_.data(), clusters_.homes, weights.data(), gradient_.data());
    for (Index j = 0; j < size_; ++j) by_mode[j] += by_move[clusters_.ranks[j]] = gradient_[j];
    upwards([&](Index j, int level) {
      const double *c = &factor_[j * depth_], by_rest = by_move[j] / c[level];
      by_factor[j * depth_ + level] -= by_rest * moves_[j];
      for_each_ancestor(j, level, [&](Index ancestor, int k) {
        by_move[ancestor] -= by_rest * c[k];
        by_factor[j * depth_ + k] -= by_rest * moves_[ancestor];
      });
    });
  }
  differentiate_factor(by_factor);
  for (std::size_t k = 0; k < slots_.size(); ++k) by_hessian[k] += by_factor[slots_[k]];
  evaluator_.evaluate(mode.data(), true, gradient_.data());
}

}  // namespace tmbpy
