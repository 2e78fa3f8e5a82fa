#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

// The sign of det A and log |det A|, from A and its factor.
class Determinant final : public Operation {
  Index output_count() const override { return 2; }
  void value(const Operands& x, Result* y) const override {
    const auto& factor = x.kept<dense::LuFactor>(1);
    y[0].matrix.assign(1, 1, factor.determinant_sign());
    y[1].matrix.assign(1, 1, factor.log_abs_determinant());
  }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {scaled(w[1], solve_transposed(x[0], identity_like(x[0]))), {}};
  }
};

}  // namespace

Expressions determinant(Expression a) { return call<Determinant>({a, lu_factor(a)}); }

}  // namespace tmbpy::operations
