#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

// X = A⁻¹ B or A⁻ᵀ B, from A, its factor and B.
template <bool is_transposed>
class Solve final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Array& b = y[0].matrix = x[2];
    b = x.kept<dense::LuFactor>(1).solve(std::move(b), is_transposed);
  }
  Reads pattern(Index input) const override { return input == 2 ? Reads::column : Reads::all; }
  // By the implicit function theorem on A X = B.
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression g = call<Solve<!is_transposed>>({x[0], x[1], w[0]})[0];
    return {is_transposed ? y[0] * -transposed(g) : -g * transposed(y[0]), {}, g};
  }
};

}  // namespace

Expression solve(Expression a, Expression b) { return call<Solve<false>>({a, lu_factor(a), b})[0]; }
Expression solve_transposed(Expression a, Expression b) { return call<Solve<true>>({a, lu_factor(a), b})[0]; }

}  // namespace tmbpy::operations
