#include <cmath>

#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Cholesky final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Array& l = y[0].matrix = x[0];
    if (dense::factor_columns(l.rows, l.rows, l.panel()) < l.rows) return void(l *= NAN);
    l.clear_upper();
  }
  // The change of L is L half(L⁻¹ dA L⁻ᵀ). An entry below the diagonal of A stands for its mirror image too.
  Expressions pullback(const Expressions&, const Expressions& y, const Expressions& w) const override {
    const Expression l = y[0], p = half(transposed(l) * w[0]);
    const Expression g = divide_by_lower(transposed(divide_by_lower(p, l)), l);
    return {half(g + transposed(g))};
  }
};

}  // namespace

Expression cholesky(Expression a) { return call<Cholesky>({a})[0]; }

}  // namespace tmbpy::operations
