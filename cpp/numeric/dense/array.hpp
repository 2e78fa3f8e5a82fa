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
  Array(Index rows, Index columns) : rows(rows), columns(columns), values(rows * columns) {}

  double& operator()(Index i, Index j) { return values[i + j * rows]; }
  double operator()(Index i, Index j) const { return values[i + j * rows]; }
  double* data() { return values.data(); }
  Panel panel() { return {values.data(), rows}; }
  ConstPanel panel() const { return {values.data(), rows}; }
  // Makes it a matrix of this shape that is filled with one number, in the storage that it has.
  Array& assign(Index new_rows, Index new_columns, double number = 0);
  Array& operator*=(double factor);
  void clear_upper();

  Array transposed() const;
  bool is_finite() const;
  // Of the absolute values.
  double largest_entry() const;
  double largest_column_sum() const;
};

Array operator*(const Array& a, const Array& b);

// a += factor b.
void add_scaled(Array& a, double factor, const Array& b);

// P A = L U, stored as LAPACK has it.
class LuFactor {
 public:
  explicit LuFactor(Array a);

  // A⁻¹ b or A⁻ᵀ b, which is NaN if the matrix is singular.
  Array solve(Array b, bool transposed) const;
  double determinant_sign() const { return sign_; }
  double log_abs_determinant() const;

 private:
  void factor_by_loops();
  void factor_by_lapack();
  void solve_by_loops(Array& b, bool transposed) const;
  Index piece_end(Index first, Index columns) const;

  Array factors_;
  std::vector<int> pivots_;
  double sign_ = 1;
};

}  // namespace tmbpy::dense
