#include "library/operations/operations.hpp"
#include "numeric/sparse/factor.hpp"

namespace tmbpy::operations {
namespace {

// Q = A⁻¹ and log det A, from A and its Cholesky factor.
class PositiveInverse final : public Operation {
  Index output_count() const override { return 2; }
  void value(const Operands& x, Result* y) const override {
    const Array& factor = x[1];
    const Index size = factor.rows;
    dense::invert_columns(size, size, factor.panel(), y[0].matrix.assign(size, size).panel());
    sparse::LogProduct root;
    for (Index j = 0; j < size; ++j) root.multiply(factor(j, j));
    y[1].matrix.assign(1, 1, 2 * root.value());
  }
  // It is w Q - Q W Q, and an entry below the diagonal of A stands for its mirror image too. The last
  // factor is solved for and both triangles count: one triangle of a product loses the condition's square.
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression q = y[0], l = x[1];
    const Expression g = divide_by_lower(divide_by_transposed(q * (w[0] + transposed(w[0])), l), l);
    return {half(scaled(2 * w[1], q) - 0.5 * (g + transposed(g))), {}};
  }
};

}  // namespace

Expressions positive_inverse(Expression a) { return call<PositiveInverse>({a, cholesky(a)}); }

}  // namespace tmbpy::operations
