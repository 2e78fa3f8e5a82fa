// A few pairs beside a large block A that is positive definite itself, as a field with a total is. A gets the
// fastest Cholesky factor, and K = [A B; Bᵀ C] follows from the small S = C - Bᵀ A⁻¹ B.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "numeric/sparse/saddle.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

struct Border {
  Border(const SymmetricPattern& whole, Index pair_count, std::shared_ptr<const CholeskyPlan> general)
      : whole(whole), width(2 * pair_count), size(whole.size() - width), general(std::move(general)) {
    for (Index j = 0; j < size; ++j) {
      for (Index k = whole.starts[j]; k < whole.starts[j + 1] && whole.rows[k] < size; ++k)
        leading.rows.push_back(whole.rows[k]);
      leading.starts.push_back(leading.entry_count());
    }
    for (std::int32_t j = 0; j < width; ++j) {
      for (std::int32_t i = j; i < width; ++i) corner.rows.push_back(i);
      corner.starts.push_back(corner.entry_count());
    }
    of_leading = CholeskyPlan::analyze(leading);
    of_corner = analyze_saddle(corner, pair_count);
  }

  // Calls visit(entry of K, row, column).
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Index j = 0; j < whole.size(); ++j)
      for (Index k = whole.starts[j]; k < whole.starts[j + 1]; ++k) visit(k, whole.rows[k], j);
  }

  const SymmetricPattern& whole;
  const Index width, size;
  SymmetricPattern leading, corner;
  std::shared_ptr<const CholeskyPlan> general, of_leading, of_corner;
};

class BorderedFactor final : public Cholesky {
 public:
  BorderedFactor(const Border& border, int threads)
      : border_(border),
        leading_(border.of_leading->make_factor(threads)),
        corner_(border.of_corner->make_factor(1)),
        general_(border.general->make_factor(threads)) {}

  bool factorize(const double* values) override {
    values_.assign(values, values + border_.whole.entry_count());
    has_general_ = !(is_bordered_ = factorize_bordered());
    const bool is_definite = is_bordered_ || general_->factorize(values);
    log_determinant_ =
        is_bordered_ ? leading_->log_determinant() + corner_->log_determinant() : general_->log_determinant();
    failed_row_ = general_->failed_row();
    return is_definite;
  }

  void solve(double* x) override {
    if (!is_bordered_) return general_->solve(x);
    const Index size = border_.size;
    for (Index b = 0; b < border_.width; ++b) x[size + b] -= std::inner_product(x, x + size, solved(b), 0.0);
    leading_->solve(x);
    corner_->solve(x + size);
    for (Index b = 0; b < border_.width; ++b)
      for (Index j = 0; j < size; ++j) x[j] -= solved(b)[j] * x[size + b];
  }

  // With W = [A⁻¹ B; -I], K⁻¹ is A⁻¹ + W S⁻¹ Wᵀ.
  void inverse_subset(double* values) override {
    if (!is_bordered_) return general_->inverse_subset(values);
    const Index size = border_.size, width = border_.width;
    Vector of_leading(border_.leading.entry_count()), rows((size + width) * width);
    leading_->inverse_subset(of_leading.data());
    for (Index j = 0; j < size + width; ++j)
      for (Index b = 0; b < width; ++b) rows[j * width + b] = j < size ? solved(b)[j] : -(j - size == b);
    Vector divided = rows;
    for (Index j = 0; j < size + width; ++j) corner_->solve(&divided[j * width]);
    auto next = of_leading.begin();
    border_.for_each_entry([&](Index k, Index i, Index j) {
      const double* row = &rows[i * width];
      values[k] = std::inner_product(row, row + width, &divided[j * width], i < size ? *next++ : 0.0);
    });
  }

  void solve_root(double* x) override { general().solve_root(x); }
  double inverse_form(Index count, const std::int32_t* rows, const double* values) override {
    return form_by_solving(*this, border_.whole.size(), count, rows, values);
  }

 private:
  double* solved(Index b) { return &solved_[b * border_.size]; }

  Cholesky& general() {
    if (!has_general_) general_->factorize(values_.data());
    has_general_ = true;
    return *general_;
  }

  bool factorize_bordered() {
    constexpr double most_growth = 1e7;  // of rounding. Beyond it the general factor takes over.
    const Index size = border_.size, width = border_.width;
    Vector leading, corner(border_.corner.entry_count());
    solved_.assign(size * width, 0);
    border_.for_each_entry([&](Index k, Index i, Index j) {
      if (i < size) return leading.push_back(values_[k]);
      (j < size ? solved(i - size)[j] : corner[border_.corner.starts[j - size] + i - j]) = values_[k];
    });
    if (!leading_->factorize(leading.data())) return false;
    const Vector columns = solved_;
    Vector lengths(width), inverse(corner.size());
    for (Index b = 0; b < width; ++b) {
      leading_->solve(solved(b));
      for (Index j = 0; j < size; ++j)
        lengths[b] += leading[border_.leading.starts[j]] * solved(b)[j] * solved(b)[j];
      for (Index a = b; a < width; ++a)
        corner[border_.corner.starts[b] + a - b] -=
            std::inner_product(solved(b), solved(b) + size, &columns[a * size], 0.0);
    }
    if (!corner_->factorize(corner.data())) return false;
    // Rounding in A reaches the determinant through the diagonal of W S⁻¹ Wᵀ.
    corner_->inverse_subset(inverse.data());
    double growth = 0;
    for (Index b = 0; b < width; ++b)
      for (Index a = b; a < width; ++a)
        growth += std::abs(inverse[border_.corner.starts[b] + a - b]) * std::sqrt(lengths[a] * lengths[b]);
    return growth < most_growth;
  }

  const Border& border_;
  std::unique_ptr<Cholesky> leading_, corner_, general_;
  Vector values_, solved_;  // the second is A⁻¹ B
  bool is_bordered_ = false, has_general_ = false;
};

}  // namespace

std::shared_ptr<const CholeskyPlan> analyze_lifted(const SymmetricPattern& pattern, Index pair_count) {
  // The general factor takes one entry at a time, which is slow where its columns are long.
  constexpr double long_column = 30;
  const auto general = analyze_saddle(pattern, pair_count);
  if (general->flops < std::max(long_column, 4.0 * static_cast<double>(pair_count)) * general->entries)
    return general;
  const auto border = std::make_shared<const Border>(pattern, pair_count, general);
  const auto make_factor = [border](int threads) {
    return std::make_unique<BorderedFactor>(*border, threads);
  };
  return std::make_shared<CholeskyPlan>(
      CholeskyPlan{"bordered", general->entries, border->of_leading->flops, make_factor});
}

}  // namespace tmbpy
