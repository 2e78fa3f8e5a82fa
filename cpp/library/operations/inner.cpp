#include <numeric>

#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Inner final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const std::vector<double>&a = x[0].values, &b = x[1].values;
    y[0].matrix.assign(1, 1, std::inner_product(a.begin(), a.end(), b.begin(), 0.0));
  }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {scaled(w[0], x[1]), scaled(w[0], x[0])};
  }
};

}  // namespace

Expression inner(Expression a, Expression b) { return call<Inner>({a, b})[0]; }

}  // namespace tmbpy::operations
