#include "library/operations/decompositions.hpp"
#include "numeric/dense/spectral.hpp"

namespace tmbpy::operations {
namespace {

class OrthogonalFactor final : public Operation {
  Index output_count() const override { return 2; }

  void value(const Operands& x, Result* y) const override {
    dense::orthogonal_factor(x[0], y[0].matrix, y[1].matrix);
  }

  // Qᵀ dA R⁻¹ is the sum of the skew Qᵀ dQ and the upper triangular dR R⁻¹.
  Expressions pullback(const Expressions&, const Expressions& y, const Expressions& w) const override {
    const Expression q = y[0], r = y[1], part = half(r * transposed(w[1]) - transposed(w[0]) * q);
    return {divide_by_lower(w[0] + q * (part + transposed(part)), transposed(r))};
  }
};

}  // namespace

Expressions orthogonal_factor(Expression a) { return call<OrthogonalFactor>({a}); }

}  // namespace tmbpy::operations
