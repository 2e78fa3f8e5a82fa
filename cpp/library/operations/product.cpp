#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

template <bool is_symmetric>
class Product final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const Array &a = x[0], &b = x[1];
    const dense::Panel c = y[0].matrix.assign(a.rows, b.columns).panel();
    if (!is_symmetric)
      return dense::add_product({a.rows, b.columns, a.columns, 1, a.panel(), view(b.panel())}, c);
    // Narrow strips waste less above the diagonal, but BLAS packs `a` afresh for each.
    constexpr Index narrow = 48, wide = 192, least_rows_for_wide = 500;
    const Index width = a.rows < least_rows_for_wide ? narrow : wide;
    for (Index j = 0; j < a.rows; j += width) {
      dense::add_product({a.rows - j, std::min(width, a.rows - j), a.columns, 1, a.panel().from(j, 0),
                          view(b.panel().from(0, j))},
                         c.from(j, j));
    }
    dense::mirror(a.rows, c);
  }
  Reads pattern(Index input) const override { return input == 0 ? Reads::row : Reads::column; }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {w[0] * transposed(x[1]), transposed(x[0]) * w[0]};
  }
};

}  // namespace

Expression operator*(Expression a, Expression b) { return call<Product<false>>({a, b})[0]; }
Expression symmetric_product(Expression a, Expression b) { return call<Product<true>>({a, b})[0]; }

}  // namespace tmbpy::operations
