#include "library/operations/spectrum.hpp"
#include "numeric/dense/spectral.hpp"

namespace tmbpy::operations {
namespace {

// (I - U Uᵀ) X, without the square matrix.
Expression beside(Expression u, Expression x) { return x - u * (transposed(u) * x); }

// The spectrum, u and v.
template <bool may_be_deficient>
class SingularValues final : public Operation {
  Index output_count() const override { return Spectrum::count + 2; }

  void value(const Operands& x, Result* y) const override {
    Array values;
    dense::singular_values(x[0], y[Spectrum::count].matrix, values, y[Spectrum::count + 1].matrix);
    set_spectrum(std::move(values), true, x[1](0, 0), y);
  }

  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression b = y[Spectrum::blocks], u = y[Spectrum::count], v = y[Spectrum::count + 1];
    const Expression of_blocks = entrywise(y[Spectrum::same], 0.5 * (w[0] + transposed(w[0])));
    // Within their spans, u and v turn together by the values' differences, and against each other by their
    // sums. They leave their spans by the values themselves.
    const auto from = [&](Expression of_u, Expression of_v) {
      const auto skew = [](Expression a) { return 0.5 * (a - transposed(a)); };
      const Expression left = skew(transposed(u) * of_u), right = skew(transposed(v) * of_v);
      const Expression within =
          of_blocks + divide_by_blocks(left + right, b, -1) + divide_by_blocks(left - right, b, 1);
      return (u * within + divide_by_blocks(beside(u, of_u), b, 0)) * transposed(v) +
             u * transposed(divide_by_blocks(beside(v, of_v), b, 0));
    };
    const Expression of_u = w[Spectrum::count], of_v = w[Spectrum::count + 1];
    Expression result = from(of_u, of_v);
    if (!may_be_deficient) return {result};
    // Between its null spaces, A has a part that B cannot hold. That is 0 at the point, so each substitution
    // makes one more order exact.
    const Expression rest = x[0] - u * b * transposed(v), kept = divide_by_blocks(b, b, 0);
    for (int order = 1; order < max_order; ++order)
      result =
          from(of_u + rest * (transposed(result) * u * kept), of_v + transposed(rest) * (result * v * kept));
    return {result};
  }
};

class PseudoInverse final : public Operation {
  Index output_count() const override { return 2; }

  void value(const Operands& x, Result* y) const override {
    Array u, s, v;
    dense::singular_values(x[0], u, s, v);
    const double cutoff = x[1](0, 0) * s(0, 0) + x[1](1, 0);
    double& rank = y[1].matrix.assign(1, 1)(0, 0);
    for (Index j = 0; j < s.rows; ++j) {
      const double factor = s(j, 0) <= cutoff ? 0 : 1 / s(j, 0);
      rank += factor != 0;
      for (Index i = 0; i < v.rows; ++i) v(i, j) *= factor;
    }
    y[0].matrix = v * u.transposed();
  }

  // At a constant rank, by Golub and Pereyra (1973). It is grouped for a tall matrix.
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression a = x[0], p = y[0], turned = transposed(p), weight = transposed(w[0]);
    const Expression left = weight * (p * turned), right = turned * (p * weight);
    return {left - a * (p * left) + right - right * (p * a) - turned * (w[0] * turned)};
  }
};

}  // namespace

Expressions singular_values(Expression a, Expression lasting, bool may_repeat) {
  const Expressions y = (may_repeat ? call<SingularValues<true>> : call<SingularValues<false>>)({a, lasting});
  return {healthy(y[Spectrum::count], y), values_of(y), healthy(y[Spectrum::count + 1], y),
          y[Spectrum::found]};
}

Expressions pseudo_inverse(Expression a, Expression cutoffs) { return call<PseudoInverse>({a, cutoffs}); }

}  // namespace tmbpy::operations
