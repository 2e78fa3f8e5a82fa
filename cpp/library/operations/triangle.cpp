#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

template <int diagonal_divisor>
class Triangle final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Array& a = y[0].matrix = x[0];
    a.clear_upper();
    for (Index j = 0; j < a.rows; ++j) a(j, j) /= diagonal_divisor;
  }
  Reads pattern(Index) const override { return Reads::entry; }
  Expressions pullback(const Expressions&, const Expressions&, const Expressions& w) const override {
    return call<Triangle>(w);
  }
};

}  // namespace

Expression lower(Expression a) { return call<Triangle<1>>({a})[0]; }
Expression half(Expression a) { return call<Triangle<2>>({a})[0]; }

}  // namespace tmbpy::operations
