#include <utility>

#include "library/operations/decompositions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::operations {
namespace {

// L, D and the inverse of D. Beside a pivot of 0, those of both are 0.
class LdlFactor final : public Operation {
  Index output_count() const override { return 3; }

  void value(const Operands& x, Result* y) const override {
    const Index n = x[0].rows;
    Array &l = y[0].matrix = x[0], &d = y[1].matrix.assign(n, n), &inverse = y[2].matrix.assign(n, n);
    l.clear_upper();
    for (Index j = 0; j < n; ++j) {
      poll_interrupt();
      for (Index k = 0; k < j; ++k) {
        const double factor = l(j, k) * d(k, k);
        for (Index i = j; i < n; ++i) l(i, j) -= l(i, k) * factor;
      }
      d(j, j) = std::exchange(l(j, j), 1);
      inverse(j, j) = d(j, j) == 0 ? 0 : 1 / d(j, j);
      for (Index i = j + 1; i < n; ++i) l(i, j) *= inverse(j, j);
    }
  }

  // L⁻¹ dA L⁻ᵀ has dD on its diagonal, and L⁻¹ dL D below that.
  Expressions pullback(const Expressions&, const Expressions& y, const Expressions& w) const override {
    const Expression l = y[0], unit = identity_like(l), below = lower(transposed(l) * w[0]) * y[2];
    const Expression p = below + entrywise(unit, w[1] - entrywise(w[2], entrywise(y[2], y[2])) - below);
    const Expression g = divide_by_lower(transposed(divide_by_lower(p, l)), l);
    return {half(g + transposed(g))};
  }
};

}  // namespace

Expression ldl_factor(Expression a) {
  const Expressions y = call<LdlFactor>({a});
  return y[0] - identity_like(a) + y[1];
}

}  // namespace tmbpy::operations
