// Matrices of doubles as values, which operations take and give.
#pragma once

#include <vector>

#include "numeric/dense/dense.hpp"

namespace tmbpy::dense {

// Column-major.
struct Array {
  Index rows = 0, columns = 0;
  std::vector<double> values;

  Array() = default;
  explicit Array(double number) : Array(1, 1, &number) {}
  Array(Index rows, Index columns) : rows(rows), columns(columns), values(rows * columns) {}
  Array(Index rows, Index columns, const double* from)
      : rows(rows), columns(columns), values(from, from + rows * columns) {}

  double& operator()(Index i, Index j) { return values[i + j * rows]; }
  double operator()(Index i, Index j) const { return values[i + j * rows]; }
  Panel panel() { return {values.data(), rows}; }
  ConstPanel panel() const { return {values.data(), rows}; }
  Array& operator*=(double factor);
  void clear_upper();
};

Array identity(Index size);
Array transposed(const Array& a);
Array operator*(const Array& a, const Array& b);
// a += factor b.
void add_scaled(Array& a, double factor, const Array& b);
// Σ a(i, j) b(i, j).
double inner(const Array& a, const Array& b);
// a b, where that is known to be symmetric.
Array symmetric_product(const Array& a, const Array& b);
// The lower factor, from the lower triangle. It is NaN unless the matrix is positive definite.
Array cholesky(Array a);

// P A = L U by LAPACK.
class LuFactor {
 public:
  LuFactor() = default;
  explicit LuFactor(Array a);

  // Both are NaN if the matrix is singular.
  Array solve(Array b) const { return solve(std::move(b), "N"); }
  Array solve_transposed(Array b) const { return solve(std::move(b), "T"); }
  double determinant_sign() const;
  double log_abs_determinant() const;

 private:
  Array solve(Array b, const char* transpose) const;

  Array factors_;
  std::vector<int> pivots_;
  int status_ = 0;
};

}  // namespace tmbpy::dense
