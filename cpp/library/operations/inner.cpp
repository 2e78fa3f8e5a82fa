#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Inner final : public Operation {
  void value(const Operands& x, Result* y) const override { y[0].matrix = Array(dense::inner(x[0], x[1])); }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {scaled(w[0], x[1]), scaled(w[0], x[0])};
  }
};

}  // namespace

Expression inner(Expression a, Expression b) { return call<Inner>({a, b})[0]; }

}  // namespace tmbpy::operations
