#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

template <bool is_symmetric>
class Product final : public Operation {
  void value(const Operands& x, Result* y) const override {
    y[0].matrix = is_symmetric ? dense::symmetric_product(x[0], x[1]) : x[0] * x[1];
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
