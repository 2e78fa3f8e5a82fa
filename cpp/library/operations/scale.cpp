#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Scale final : public Operation {
  void value(const Operands& x, Result* y) const override { (y[0].matrix = x[1]) *= x[0](0, 0); }
  Reads pattern(Index) const override { return Reads::entry; }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {inner(w[0], x[1]), scaled(x[0], w[0])};
  }
};

}  // namespace

Expression scaled(Expression number, Expression a) { return call<Scale>({number, a})[0]; }

}  // namespace tmbpy::operations
