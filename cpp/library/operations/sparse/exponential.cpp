#include "library/operations/sparse/exponential.hpp"

#include <algorithm>
#include <cmath>

#include "tmbpy/error.hpp"

namespace tmbpy::sparse {

using dense::Array;

// Taylor's series in equal steps (Al-Mohy and Higham, 2011). If no entry off the diagonal is negative, as in
// a matrix of rates, the shift makes every term positive. Then nothing cancels, steps may be long, and small
// probabilities keep their digits.
Exponential::Exponential(const SquarePattern& pattern, const double* values,
                         std::vector<const double*> directions)
    : pattern_(pattern), values_(values), directions_(std::move(directions)) {
  const Index size = pattern.size();
  std::vector<double> diagonal(size), by_rows(size), by_columns(size);
  bool is_positive = true, is_finite = true;
  pattern.for_each_entry([&](Index i, Index j, Index p) {
    is_finite &= std::isfinite(values[p]);
    if (i == j) return void(diagonal[j] = values[p]);
    is_positive &= values[p] >= 0;
    by_rows[i] += std::abs(values[p]), by_columns[j] += std::abs(values[p]);
  });
  const auto [lowest, highest] = std::minmax_element(diagonal.begin(), diagonal.end());
  shift_ = is_positive ? *lowest : (*lowest + *highest) / 2;
  double norm = HUGE_VAL, least_growth = 0;
  for (std::vector<double>* sums : {&by_rows, &by_columns}) {
    for (Index j = 0; j < size; ++j) (*sums)[j] += std::abs(diagonal[j] - shift_);
    const auto [least, most] = std::minmax_element(sums->begin(), sums->end());
    if (*most <= norm) norm = *most, least_growth = is_positive ? *least : 0;
  }
  if (!is_finite || !(norm <= largest_exponent)) {
    growth_ = NAN;
    return;
  }
  steps_ = 1 + static_cast<int>(norm / (is_positive ? 100 : 3));
  growth_ = std::exp(shift_ / steps_);
  constexpr double negligible = 1e-18;
  for (double term = std::exp(-least_growth / steps_); term > negligible || terms_ < norm / steps_;)
    term *= norm / steps_ / ++terms_;
  terms_ += 4;  // each derivative takes a factor from every term
}

Exponential::Series Exponential::start(const Array& b, Index column) const {
  Series x(b.rows, Index{1} << directions_.size());
  std::copy_n(b.panel().from(0, column).data, b.rows, x.data());
  return x;
}

// From one term of the series to the next.
void Exponential::multiply(const Series& x, bool transposed, int term, Series& y) const {
  const double factor = 1.0 / steps_ / term;
  (y = x) *= -shift_ * factor;
  for (Index k = 0; k < x.columns; ++k) {
    const auto add = [&](const double* values, Index from) {
      pattern_.add_product(values, transposed, factor, x.panel().from(0, from).data, &y(0, k));
    };
    add(values_, k);
    for (std::size_t d = 0; d < directions_.size(); ++d)
      if (k >> d & 1) add(directions_[d], k ^ 1 << d);
  }
}

Exponential::Series Exponential::step(Series x, bool transposed, std::vector<Series>* terms) const {
  poll_interrupt();
  Series sum = x, next;
  for (int term = 1; term <= terms_; ++term) {
    if (terms) (*terms)[term - 1] = x;
    multiply(x, transposed, term, next);
    std::swap(x, next);
    add_scaled(sum, 1, x);
  }
  return sum *= growth_;
}

Array Exponential::apply(const Array& b, bool transposed) const {
  Array result(b.rows, b.columns);
  for (Index column = 0; column < b.columns; ++column) {
    Series x = start(b, column);
    for (int k = 0; k < steps_; ++k) x = step(std::move(x), transposed);
    std::copy_n(&x(0, x.columns - 1), x.rows, &result(0, column));
  }
  return result;
}

// The steps in reverse. Only their starts are kept, and each computes its terms again.
Array Exponential::gradient(const Array& w, const Array& b) const {
  Array result(pattern_.entry_count(), 1);
  std::vector<Series> terms(terms_);
  for (Index column = 0; column < b.columns; ++column) {
    std::vector<Series> starts{start(b, column)};
    for (int k = 1; k < steps_; ++k) starts.push_back(step(starts.back(), false));
    Series weight = start(w, column), next;
    for (; !starts.empty(); starts.pop_back()) {
      step(std::move(starts.back()), false, &terms);
      const Series of_sum = weight *= growth_;
      for (int term = terms_; term > 0; --term) {
        for (Index k = 0, last = weight.columns - 1; k <= last; ++k)
          pattern_.add_outer(1.0 / steps_ / term, &weight(0, k), &terms[term - 1](0, last - k),
                             result.data());
        multiply(weight, true, term, next);
        std::swap(weight, next);
        add_scaled(weight, 1, of_sum);
      }
    }
  }
  return std::isnan(growth_) ? result *= NAN : result;
}

}  // namespace tmbpy::sparse
