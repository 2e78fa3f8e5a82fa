// The eigenvalues of any square matrix. Each pair of a value and its vector is differentiated on its own, so
// that those which are not smooth, as in a Jordan block, spoil no other.
#include <cmath>
#include <complex>

#include "library/operations/spectrum.hpp"
#include "numeric/dense/spectral.hpp"

namespace tmbpy::operations {
namespace {

class GeneralEigen final : public Opaque {
  Index output_count() const override { return 4; }

  void value(const Operands& x, Result* y) const override {
    const Index n = x[0].rows;
    Array shared, &values = y[0].matrix, &vectors = y[1].matrix.assign(n, 2 * n);
    dense::general_eigen(x[0], values, shared);
    for (Index j = 0; j < n; ++j) {
      const Index first = j - (values(j, 1) < 0);
      for (Index i = 0; i < n; ++i) {
        vectors(i, 2 * j) = shared(i, first);
        if (std::abs(values(j, 1)) > 0) vectors(i, 2 * j + 1) = (first < j ? -1 : 1) * shared(i, first + 1);
      }
    }
    const Repeats repeats(values);
    Array& health = y[2].matrix.assign(n, 1, 1);
    y[3].matrix.assign(1, 1, repeats.count);
    for (Index j = 0; j < n; ++j) {
      if (repeats.sizes[j] > 1 && repeats.count > x[1](0, 0)) health(j, 0) = NAN;
      for (Index k = 0; k < j; ++k)
        if (are_one(values, vectors, j, k)) health(j, 0) = health(k, 0) = NAN;
    }
  }

  // Rounding parts a value that has a single vector for two places, by the root of its own size.
  static bool are_one(const Array& values, const Array& vectors, Index j, Index k) {
    constexpr double near = 1e-7, parallel = 1 - 1e-12;
    if (std::hypot(values(j, 0) - values(k, 0), values(j, 1) - values(k, 1)) > near * values.largest_entry())
      return false;
    std::complex<double> cosine;
    for (Index i = 0; i < vectors.rows; ++i) {
      cosine += std::complex(vectors(i, 2 * j), -vectors(i, 2 * j + 1)) *
                std::complex(vectors(i, 2 * k), vectors(i, 2 * k + 1));
    }
    return std::abs(cosine) > parallel;
  }
};

// Constants for a complex vector v of n rows, in the form [real; imaginary]. They are the two selectors of
// its halves; those of its two columns; the two columns that select its largest entry; and pinv's cutoffs.
class Selectors final : public Opaque {
  Index output_count() const override { return 6; }

  void value(const Operands& x, Result* y) const override {
    const Array& v = x[0];
    const Index n = v.rows;
    // LAPACK has made that entry real.
    Index largest = 0;
    const auto size = [&](Index i) { return v(i, 1) == 0 ? std::abs(v(i, 0)) : 0; };
    for (Index i = 0; i < n; ++i)
      if (size(i) > size(largest)) largest = i;
    y[4].matrix.assign(2 * n, 2);
    for (Index part = 0; part < 2; ++part) {
      Array& half = y[part].matrix.assign(2 * n, n);
      for (Index i = 0; i < n; ++i) half(part * n + i, i) = 1;
      y[2 + part].matrix.assign(2, 1)(part, 0) = 1;
      y[4].matrix(part * n + largest, part) = 1;
    }
    y[5].matrix.assign(2, 1)(0, 0) = 10 * resolution;
  }
};

// [A 0; 0 A] and [0 -A; A 0], which stand for A and for i A, or the adjoints of those maps.
template <bool is_imaginary, bool is_adjoint>
class Embedding final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const Index m = is_adjoint ? x[0].rows / 2 : x[0].rows, n = is_adjoint ? x[0].columns / 2 : x[0].columns;
    Array& result = is_adjoint ? y[0].matrix.assign(m, n) : y[0].matrix.assign(2 * m, 2 * n);
    for (Index part = 0; part < 2; ++part) {
      const Index top = (part != is_imaginary) * m, left = part * n;
      const double sign = is_imaginary && part == 1 ? -1 : 1;
      for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i < m; ++i) {
          if (is_adjoint) result(i, j) += sign * x[0](top + i, left + j);
          if (!is_adjoint) result(top + i, left + j) = sign * x[0](i, j);
        }
      }
    }
  }

  Expressions pullback(const Expressions&, const Expressions&, const Expressions& w) const override {
    return call<Embedding<is_imaginary, !is_adjoint>>(w);
  }
};

Expression embedded(Expression real, Expression imaginary) {
  return call<Embedding<false, false>>({real})[0] + call<Embedding<true, false>>({imaginary})[0];
}

// It passes on the value and the vector that it is given, as functions of A.
template <bool may_repeat>
class Eigenpair final : public Operation {
  Index output_count() const override { return 2; }

  void value(const Operands& x, Result* y) const override { y[0].matrix = x[1], y[1].matrix = x[2]; }

  // The vector's largest entry is held, and the value takes its place among the unknowns of (A - λ) v = 0.
  // Where the value repeats, any solution of the linearised equations serves.
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expressions constants = call<Selectors>({x[2]});
    const Expression top = constants[0], bottom = constants[1], first = constants[2], second = constants[3],
                     held = constants[4], unit = identity_like(x[0]);
    const Expression shifted = embedded(x[0] - scaled(y[0] * first, unit), -scaled(y[0] * second, unit));
    const Expression jacobian =
        shifted - (shifted * held + embedded(y[1] * first, y[1] * second)) * transposed(held);
    const Expression stacked = top * (w[1] * first) + bottom * (w[1] * second);
    const Expression weight = stacked + held * (transposed(w[0]) - transposed(held) * stacked);
    const Expression g = may_repeat ? transposed(pseudo_inverse(jacobian, constants[5])[0]) * weight
                                    : solve_transposed(jacobian, weight);
    const Expression parts = transposed(first * (transposed(g) * top) + second * (transposed(g) * bottom));
    return {-scaled(x[3], parts) * transposed(y[1])};
  }
};

}  // namespace

Expressions general_eigen(Expression a, Expression lasting) { return call<GeneralEigen>({a, lasting}); }

Expressions eigenpair(Expression a, Expression value, Expression vector, Expression health, bool may_repeat) {
  return (may_repeat ? call<Eigenpair<true>> : call<Eigenpair<false>>)({a, value, vector, health});
}

}  // namespace tmbpy::operations
