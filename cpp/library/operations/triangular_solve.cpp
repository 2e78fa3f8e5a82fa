#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

// X = B L⁻¹ or B L⁻ᵀ.
template <bool is_transposed>
class TriangularSolve final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Array& b = y[0].matrix = x[0];
    const auto divide = is_transposed ? dense::divide_by_transposed : dense::divide_by_lower;
    divide(b.rows, b.columns, b.panel(), x[1].panel(), 1);
  }
  Reads pattern(Index input) const override { return input == 0 ? Reads::row : Reads::all; }
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression g = call<TriangularSolve<!is_transposed>>({w[0], x[1]})[0];
    return {g, -lower(is_transposed ? transposed(g) * y[0] : transposed(y[0]) * g)};
  }
};

}  // namespace

Expression divide_by_lower(Expression b, Expression l) { return call<TriangularSolve<false>>({b, l})[0]; }
Expression divide_by_transposed(Expression b, Expression l) { return call<TriangularSolve<true>>({b, l})[0]; }

}  // namespace tmbpy::operations
