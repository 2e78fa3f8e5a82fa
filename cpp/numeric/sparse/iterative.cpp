#include "numeric/sparse/iterative.hpp"

#include <algorithm>

#include "numeric/dense/vectors.hpp"
#include "numeric/sparse/factor.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Vector = std::vector<double>;

constexpr int most_iterations = 200;
constexpr double settled = 1e-13,
                 solved = 1e-10;  // the relative change of a precision, and a relative residual

class IterativeFactor final : public Cholesky {
 public:
  explicit IterativeFactor(const SymmetricPattern& pattern) : pattern_(pattern) {}

  // Gaussian belief propagation (Weiss and Freeman, 2001). A message is what a neighbour takes from a
  // precision.
  bool factorize(const double* values) override {
    values_.assign(values, values + pattern_.entry_count());
    messages_.assign(values_.size(), {});
    precisions_.resize(pattern_.size());
    for (Index j = 0; j < pattern_.size(); ++j) precisions_[j] = values[pattern_.starts[j]];
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      poll_interrupt();
      const Vector before = precisions_;
      for_each_link([&](Index k, Index row, Index column) {
        const Messages old = messages_[k];
        const double square = values_[k] * values_[k];
        const double of_row = precisions_[row] + old.to_row, of_column = precisions_[column] + old.to_column;
        messages_[k] = {square / of_column, square / of_row};
        precisions_[row] = of_row - messages_[k].to_row;
        precisions_[column] = of_column - messages_[k].to_column;
      });
      if (!std::all_of(precisions_.begin(), precisions_.end(), sparse::is_valid_pivot)) return false;
      const auto is_settled = [](double a, double b) { return std::abs(a - b) < settled * a; };
      if (std::equal(before.begin(), before.end(), precisions_.begin(), is_settled)) return sum_beliefs();
    }
    return false;
  }

  void solve(double* x) override {
    const auto size = static_cast<std::size_t>(pattern_.size());
    Vector residual(x, x + size), scaled(size), direction(size), product(size);
    std::fill_n(x, size, 0);
    double first = 0, last = 0;
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      for (std::size_t j = 0; j < size; ++j) scaled[j] = residual[j] / values_[pattern_.starts[j]];
      const double square = dot(residual, scaled), kept = iteration > 0 ? square / last : 0;
      if (iteration == 0) first = square;
      if ((last = square) <= solved * solved * first) return;
      for (std::size_t j = 0; j < size; ++j) {
        direction[j] = scaled[j] + kept * direction[j];
        product[j] = values_[pattern_.starts[j]] * direction[j];
      }
      for (std::size_t j = 0; j < size; ++j) {
        double sum = 0;
        for (Index k = pattern_.starts[j] + 1; k < pattern_.starts[j + 1]; ++k) {
          sum += values_[k] * direction[pattern_.rows[k]];
          product[pattern_.rows[k]] += values_[k] * direction[j];
        }
        product[j] += sum;
      }
      const double length = square / dot(direction, product);
      if (!(length > 0)) break;
      for (std::size_t j = 0; j < size; ++j)
        x[j] += length * direction[j], residual[j] -= length * product[j];
    }
    std::fill_n(x, size, NAN);
  }

  void inverse_subset(double* values) override {
    for (Index j = 0; j < pattern_.size(); ++j) values[pattern_.starts[j]] = 1 / precisions_[j];
    for_each_link([&](Index k, Index row, Index column) {
      values[k] = -values_[k] / pair_determinant(k, row, column);
    });
  }

  void solve_root(double*) override { fail(ErrorKind::runtime, "an iterative factor has no root"); }
  double inverse_form(Index, const std::int32_t*, const double*) override {
    fail(ErrorKind::runtime, "an iterative factor has no inverse forms");
  }

 private:
  struct Messages {
    double to_row, to_column;
  };

  template <class Visit>
  void for_each_link(Visit visit) const {
    for (Index j = 0; j < pattern_.size(); ++j)
      for (Index k = pattern_.starts[j] + 1; k < pattern_.starts[j + 1]; ++k) visit(k, pattern_.rows[k], j);
  }

  // Of the precision of two neighbours.
  double pair_determinant(Index k, Index row, Index column) const {
    return (precisions_[row] + messages_[k].to_row) * (precisions_[column] + messages_[k].to_column) -
           values_[k] * values_[k];
  }

  bool sum_beliefs() {
    sparse::LogProduct product;
    for (const double precision : precisions_) product.multiply(precision);
    for_each_link([&](Index k, Index row, Index column) {
      product.multiply(pair_determinant(k, row, column) / (precisions_[row] * precisions_[column]));
    });
    return std::isfinite(log_determinant_ = product.value());
  }

  const SymmetricPattern& pattern_;
  Vector values_, precisions_;
  std::vector<Messages> messages_;
};

}  // namespace

std::unique_ptr<Cholesky> iterative_factor(const SymmetricPattern& pattern) {
  return std::make_unique<IterativeFactor>(pattern);
}

}  // namespace tmbpy
