#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Product final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const Array &a = x[0], &b = x[1];
    const dense::Panel c = y[0].matrix.assign(a.rows, b.columns).panel();
    dense::add_product({a.rows, b.columns, a.columns, 1, a.panel(), view(b.panel())}, c);
  }
  Reads pattern(Index input) const override { return input == 0 ? Reads::row : Reads::column; }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {w[0] * transposed(x[1]), transposed(x[0]) * w[0]};
  }
};

}  // namespace

Expression operator*(Expression a, Expression b) { return call<Product>({a, b})[0]; }

}  // namespace tmbpy::operations
