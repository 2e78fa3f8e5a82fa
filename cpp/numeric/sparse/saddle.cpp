// K = L D Lᵀ, where each pair is one 2 × 2 block of D. Any leading block of K is then the system of a smaller
// problem, with the other effects held. So the order can be chosen for sparsity alone, as for a Cholesky
// factor.
#include "numeric/sparse/saddle.hpp"

#include <numeric>
#include <utility>

#include "base/memory.hpp"
#include "numeric/sparse/columns.hpp"
#include "numeric/sparse/factor.hpp"
#include "numeric/sparse/pair_order.hpp"

namespace tmbpy {
namespace sparse {
namespace {

struct Analysis {
  Analysis(const SymmetricPattern& pattern, Index pair_count)
      : pattern(pattern),
        plain_count(static_cast<std::int32_t>(pattern.size() - 2 * pair_count)),
        joined(join_pairs(pattern, plain_count)),
        sparsest(joined),
        ordered(stable_order(pattern, plain_count, sparsest)) {}

  const SymmetricPattern& pattern;
  const std::int32_t plain_count;
  const SymmetricPattern joined;
  const OrderedPattern sparsest, ordered;
};

// The pattern of the factor. A block's columns hold its part of D, and below that they have the same rows.
struct Blocks : SymmetricPattern {
  Blocks(const Analysis& analysis, const OrderedPattern& ordered) : plain_count(analysis.plain_count) {
    const SymmetricPattern& pattern = analysis.pattern;
    const Columns columns(ordered);
    Rows firsts{0};
    for (const std::int32_t row : columns.order) {
      order.push_back(row < plain_count ? row : 2 * row - plain_count);
      if (row >= plain_count) order.push_back(order.back() + 1);
      firsts.push_back(static_cast<std::int32_t>(order.size()));
    }
    for (Index block = 0; block < columns.size(); ++block) {
      for (std::int32_t j = firsts[block]; j < firsts[block + 1]; ++j) {
        for (Index p = columns.starts[block]; p < columns.starts[block + 1]; ++p) {
          for (std::int32_t i = std::max(j, firsts[columns.rows[p]]); i < firsts[columns.rows[p] + 1]; ++i)
            rows.push_back(i);
        }
        flops += std::pow(entry_count() - starts.back(), 2);
        starts.push_back(entry_count());
      }
    }
    const Rows rank = inverse_permutation(order);
    for (Index j = 0; j < size(); ++j) {
      for (Index p = pattern.starts[j]; p < pattern.starts[j + 1]; ++p) {
        const auto [column, row] = std::minmax(rank[j], rank[pattern.rows[p]]);
        slots.push_back(find(row, starts[column], column));
      }
    }
  }

  // Of the block that holds a column.
  Index width(Index j) const { return order[j] < plain_count ? 1 : 2; }
  Index find(std::int32_t row, Index from, Index column) const {
    return std::lower_bound(rows.begin() + from, rows.begin() + starts[column + 1], row) - rows.begin();
  }

  // Calls visit(a, b, place) for each pair a ≥ b of the rows below block j, with the place of that entry.
  template <class Visit>
  void for_each_pair(Index j, Visit visit) const {
    const std::int32_t* below = rows.data() + starts[j] + width(j);
    const Index count = starts[j + 1] - starts[j] - width(j);
    if (j % 1024 == 0 || count > 256) poll_interrupt();
    for (Index b = 0; b < count; ++b) {
      for (Index a = b, place = starts[below[b]]; a < count; ++a, ++place) {
        if (rows[place] != below[a]) place = find(below[a], place, below[b]);
        visit(a, b, place);
      }
    }
  }

  std::int32_t plain_count;
  std::vector<Index> slots;  // where K's entries lie
  Rows order;
  double flops = 0;
};

// How far an order may magnify rounding, on top of what H itself does. Beyond the first a safer order is
// tried, and beyond the second a factor is of no use.
constexpr double most_growth = 1e4, ruinous_growth = 1e12;

class SaddleFactor final : public Cholesky {
 public:
  // The `quick` order, if there is one, serves wherever it keeps the digits.
  SaddleFactor(const Analysis& analysis, std::shared_ptr<const Blocks> blocks,
               std::shared_ptr<const Blocks> quick = nullptr)
      : analysis_(analysis), quick_(quick), usual_(blocks), blocks_(blocks) {}

  // The smaller problem may be singular, as an intrinsic field is without the sum that pins it. Then the
  // effects whose pivots vanish go last.
  bool factorize(const double* values) override {
    values_.assign(values, values + usual_->slots.size());
    shifted_.clear();
    Rows weak;
    if ((blocks_ = quick_) && eliminate_all(values_, &weak) && weak.empty() && growth_ < most_growth)
      return true;
    blocks_ = usual_;
    weak.clear();
    bool is_definite = eliminate_all(values_, &weak);
    if (!weak.empty()) put_off(weak), is_definite = eliminate_all(values_);
    if (growth_ < most_growth) return is_definite;
    if (blocks_->plain_count == 0) return false;
    // With all effects last, the pivots are those of H itself.
    weak.resize(blocks_->plain_count);
    std::iota(weak.begin(), weak.end(), 0);
    if (put_off(weak)) return eliminate_all(values_);
    return is_definite && growth_ < ruinous_growth;
  }

  void solve(double* x) override {
    const Blocks& f = *blocks_;
    work_.resize(f.size());
    double* y = work_.data();
    for (Index j = 0; j < f.size(); ++j) y[j] = x[f.order[j]];
    for (Index j = 0; j < f.size(); j += f.width(j)) {
      for (Index c = j, end = j + f.width(j); c < end; ++c)
        for (Index p = f.starts[c] + end - c; p < f.starts[c + 1]; ++p) y[f.rows[p]] -= factor_[p] * y[c];
      f.width(j) == 1 ? void(y[j] *= factor_[f.starts[j]]) : divide_pair(j, y[j], y[j + 1]);
    }
    for (Index end = f.size(), j; end > 0; end = j) {
      j = end - f.width(end - 1);
      for (Index c = j; c < end; ++c) {
        for (Index p = f.starts[c] + end - c; p < f.starts[c + 1]; ++p) y[c] -= factor_[p] * y[f.rows[p]];
        x[f.order[c]] = y[c];
      }
    }
  }

  // This factor holds no root of H, but H^(-1/2) is a short sum of shifted inverses.
  void solve_root(double* x) override {
    if (shifted_.empty()) factor_shifts();
    std::vector<double> sum(blocks_->size()), part;
    for (auto& [weight, factor] : shifted_) {
      part.assign(sum.size(), 0);
      for (Index j = 0; j < blocks_->plain_count; ++j) part[j] = x[j] * std::sqrt(precisions_[j]);
      factor->solve(part.data());
      for (std::size_t j = 0; j < sum.size(); ++j) sum[j] += weight * part[j];
    }
    std::copy(sum.begin(), sum.end(), x);
  }

  void inverse_subset(double* values) override {
    const Blocks& f = *blocks_;
    std::vector<double> inverse(factor_.size());
    for (Index end = f.size(), j; end > 0; end = j) {
      j = end - f.width(end - 1);
      const Index count = f.starts[j + 1] - f.starts[j] - f.width(j);
      for (Index c = j; c < end; ++c) {
        const double* l = factor_.data() + f.starts[c + 1] - count;
        double* z = inverse.data() + f.starts[c + 1] - count;
        f.for_each_pair(j, [&](Index a, Index b, Index place) {
          z[a] -= inverse[place] * l[b];
          if (a != b) z[b] -= inverse[place] * l[a];
        });
        for (Index d = j; d <= c; ++d) {
          const Index place = f.starts[d] + c - d;
          inverse[place] = factor_[place] -
                           std::inner_product(z, z + count, factor_.data() + f.starts[d + 1] - count, 0.0);
        }
      }
    }
    for (const Index slot : f.slots) *values++ = inverse[slot];
  }

  double inverse_form(Index count, const std::int32_t* rows, const double* values) override {
    return form_by_solving(*this, blocks_->size(), count, rows, values);
  }

 private:
  // By the pair's block of D.
  void divide_pair(Index j, double& x, double& y) const {
    const double *first = &factor_[blocks_->starts[j]], last = factor_[blocks_->starts[j + 1]], old = x;
    x = first[0] * old + first[1] * y;
    y = first[1] * old + last * y;
  }

  // Changes to an order with these effects last, unless that is too much work.
  bool put_off(const Rows& weak) {
    auto& [late, blocks] = reordered_[static_cast<Index>(weak.size()) == usual_->plain_count];
    if (weak != late) blocks = reorder(weak), late = weak;
    if (blocks) blocks_ = blocks;
    return blocks != nullptr;
  }

  std::shared_ptr<const Blocks> reorder(const Rows& weak) const {
    constexpr double most_work = 1000, cheap_flops = 2e8;  // the first is a multiple of the usual
    OrderedPattern ordered = analysis_.ordered;
    Rows order = ordered.elimination.order;
    std::vector<bool> is_late(order.size());
    for (const std::int32_t row : weak) is_late[row] = true;
    std::stable_partition(order.begin(), order.end(), [&](std::int32_t row) { return !is_late[row]; });
    ordered.elimination = eliminate(ordered.graph, order);
    const bool fits = ordered.elimination.flops < std::max(most_work * usual_->flops, cheap_flops);
    return fits ? std::make_shared<const Blocks>(analysis_, ordered) : nullptr;
  }

  // Leaves D⁻¹ in place of D. H is positive definite if K has one negative eigenvalue for each pair.
  // Given `weak`, it lists there the effects whose pivots vanish, and goes on as if they were held.
  bool eliminate_all(const std::vector<double>& values, Rows* weak = nullptr) {
    constexpr double vanishing = 1e-7;  // of the diagonal
    const Blocks& f = *blocks_;
    factor_.assign(f.rows.size(), 0);
    for (std::size_t k = 0; k < values.size(); ++k) factor_[f.slots[k]] = values[k];
    LogProduct determinant;
    Index excess = 0;
    std::vector<double> taken(f.size());  // the sum of the sizes of what has been taken from each diagonal
    growth_ = 0;
    // A total's pivot is a long sum that may nearly cancel, so what rounding takes from an entry is kept.
    lost_.assign(factor_.size(), 0);
    const auto subtract = [&](Index place, double amount) {
      const double before = factor_[place], after = factor_[place] = before - amount;
      lost_[place] += (before - after) - amount;
    };
    for (Index j = 0; j < f.size(); j += f.width(j)) {
      const Index count = f.starts[j + 1] - f.starts[j] - f.width(j);
      double *pivot = &factor_[f.starts[j]], *l = pivot + f.width(j), *second = l + count;
      for (Index p = f.starts[j]; p < f.starts[j + f.width(j)]; ++p) factor_[p] += lost_[p];
      if (weak && f.width(j) == 1 &&
          std::abs(pivot[0]) <= vanishing * std::abs(values[analysis_.pattern.starts[f.order[j]]])) {
        weak->push_back(f.order[j]);
        continue;
      }
      const double product = f.width(j) == 1 ? pivot[0] : pivot[0] * second[0] - pivot[1] * pivot[1];
      const Index change = f.width(j) == 1 ? product < 0 : product < 0 ? 0 : pivot[0] > 0 ? -1 : 1;
      if (!is_valid_pivot(std::abs(product)) || (change > 0 && excess == 0)) failed_row_ = f.order[j];
      if (!is_valid_pivot(std::abs(product))) return false;
      excess += change;
      // What a Cholesky factor takes from a diagonal is less than it had. Any more magnifies rounding.
      const double own = std::abs(values[analysis_.pattern.starts[f.order[j]]]);
      const double swell =
          f.width(j) == 1
              ? taken[j] - own
              : taken[j] * std::abs(second[0]) + taken[j + 1] * std::abs(pivot[0]) +
                    std::abs(pivot[1]) * (std::abs(pivot[1]) + std::sqrt(taken[j] * taken[j + 1]));
      growth_ = std::max(growth_, swell / std::abs(product));
      determinant.multiply(std::abs(product));
      work_.assign(l, pivot + (f.starts[j + f.width(j)] - f.starts[j]));
      const std::int32_t* below = f.rows.data() + f.starts[j] + f.width(j);
      const double *old = work_.data(), *old_second = old + count + 1;
      if (f.width(j) == 1) {
        pivot[0] = 1 / product;
        for (Index a = 0; a < count; ++a) taken[below[a]] += std::abs(old[a] * (l[a] *= pivot[0]));
        f.for_each_pair(j, [&](Index a, Index b, Index place) { subtract(place, l[a] * old[b]); });
        continue;
      }
      pivot[0] = std::exchange(second[0], pivot[0] / product) / product, pivot[1] /= -product;
      for (Index a = 0; a < count; ++a) {
        divide_pair(j, l[a], second[a + 1]);
        taken[below[a]] += std::abs(l[a] * old[a]) + std::abs(second[a + 1] * old_second[a]);
      }
      f.for_each_pair(j, [&](Index a, Index b, Index place) {
        subtract(place, l[a] * old[b] + second[a + 1] * old_second[b]);
      });
    }
    log_determinant_ = determinant.value();
    return excess == 0;
  }

  // In units of the marginal deviations, H^(-1/2) = (2 / π) ∫ eˣ (H + e²ˣ)⁻¹ dx. The trapezoid rule gives
  // that to six digits. Beyond the eigenvalues, of which none is below 1 / size, one term stands for each
  // tail.
  void factor_shifts() {
    constexpr double step = 0.7, margin = 0.01, two_over_pi = 0.6366197723675814;
    const Blocks& f = *blocks_;
    std::vector<double> values(values_.size());
    inverse_subset(values.data());
    precisions_.clear();
    const std::vector<Index>& diagonal = analysis_.pattern.starts;
    for (Index j = 0; j < f.plain_count; ++j) precisions_.push_back(1 / values[diagonal[j]]);
    decltype(shifted_) terms;
    // Returns Σ log(1 + eigenvalue / shift).
    const auto add_term = [&](double weight, double shift) {
      require_memory(sizeof(double) * static_cast<double>(factor_.size() * terms.size()),
                     "the draws' factors");
      LogProduct of_shift;
      values = values_;
      for (Index j = 0; j < f.plain_count; ++j) {
        values[diagonal[j]] += shift * precisions_[j];
        of_shift.multiply(shift * precisions_[j]);
      }
      auto& factor =
          terms.emplace_back(two_over_pi * step * weight, std::make_unique<SaddleFactor>(analysis_, blocks_))
              .second;
      if (!factor->eliminate_all(values))
        fail(ErrorKind::value, "the Hessian is too near singular to draw from");
      return factor->log_determinant() - of_shift.value();
    };
    const double tail = 1 / std::expm1(step), cubed_tail = 1 / std::expm1(3 * step);
    double root = std::sqrt(margin / f.plain_count);
    add_term(root * tail, root * root * cubed_tail / tail);
    while (add_term(root, root * root) > margin) root *= std::exp(step);
    add_term(root * tail * tail / cubed_tail, root * root * tail / cubed_tail);
    shifted_ = std::move(terms);
  }

  const Analysis& analysis_;
  std::shared_ptr<const Blocks> quick_, usual_, blocks_;  // the last is the one in use
  std::pair<Rows, std::shared_ptr<const Blocks>>
      reordered_[2];  // the last with some effects late, and with all
  double growth_ = 0;
  std::vector<double> values_, factor_, lost_, work_, precisions_;
  std::vector<std::pair<double, std::unique_ptr<SaddleFactor>>> shifted_;
};

}  // namespace
}  // namespace sparse

double form_by_solving(Cholesky& factor, Index size, Index count, const std::int32_t* rows,
                       const double* values) {
  std::vector<double> x(size);
  for (Index k = 0; k < count; ++k) x[rows[k]] = values[k];
  factor.solve(x.data());
  double sum = 0;
  for (Index k = 0; k < count; ++k) sum += x[rows[k]] * values[k];
  return sum;
}

std::shared_ptr<const CholeskyPlan> analyze_saddle(const SymmetricPattern& pattern, Index pair_count) {
  const auto analysis = std::make_shared<const sparse::Analysis>(pattern, pair_count);
  const auto blocks = std::make_shared<const sparse::Blocks>(*analysis, analysis->ordered);
  constexpr double worth_a_try = 0.4;  // of the work
  const auto quick = analysis->sparsest.elimination.flops < worth_a_try * analysis->ordered.elimination.flops
                         ? std::make_shared<const sparse::Blocks>(*analysis, analysis->sparsest)
                         : nullptr;
  const auto make_factor = [=](int) {
    return std::make_unique<sparse::SaddleFactor>(*analysis, blocks, quick);
  };
  const sparse::Blocks& first = quick ? *quick : *blocks;
  return std::make_shared<CholeskyPlan>(
      CholeskyPlan{"lifted", static_cast<double>(first.entry_count()), first.flops, make_factor});
}

}  // namespace tmbpy
