// Sylvester's equation, the square root and the logarithm. All are smooth at repeated eigenvalues.
#include "library/operations/decompositions.hpp"
#include "numeric/dense/functions.hpp"

namespace tmbpy::operations {
namespace {

using dense::Schur;

class SchurForm final : public Opaque {
  void value(const Operands& x, Result* y) const override { y[0].kept = Schur(x[0]); }
};

Expression schur_form(Expression a) { return call<SchurForm>({a})[0]; }

// The X of A X + X Bᵀ = C or of Aᵀ X + X B = C, from A, B, their Schur forms and C.
template <bool is_transposed>
class Sylvester final : public Operation {
  void value(const Operands& x, Result* y) const override {
    y[0].matrix = dense::solve_sylvester(x.kept<Schur>(2), x.kept<Schur>(3), x[4], is_transposed);
  }

  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression g = call<Sylvester<!is_transposed>>({x[0], x[1], x[2], x[3], w[0]})[0];
    const Expression left = is_transposed ? y[0] : g, right = is_transposed ? g : y[0];
    return {-left * transposed(right), -transposed(left) * right, {}, {}, g};
  }
};

class SquareRoot final : public Operation {
  void value(const Operands& x, Result* y) const override { y[0].matrix = dense::square_root(x[0]); }

  // dA = X dX + dX X.
  Expressions pullback(const Expressions&, const Expressions& y, const Expressions& w) const override {
    return {solve_sylvester(transposed(y[0]), y[0], w[0])};
  }
};

// Of A and its Schur form, log(A). With more inputs, its derivative along each of them in turn.
class Logarithm final : public Operation {
  void value(const Operands& x, Result* y) const override {
    std::vector<const Array*> directions;
    for (Index k = 2; k < x.size(); ++k) directions.push_back(&x[k]);
    y[0].matrix = dense::logarithm(x.kept<Schur>(1), directions);
  }

  bool is_dear() const override { return true; }

  // The adjoint of a derivative is that derivative between two transposes.
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions parts = pull_back_derivative(shared_from_this(), x, 2, transposed(w[0]));
    for (Expression& part : parts) part = transposed(part);
    return parts;
  }
};

}  // namespace

Expression solve_sylvester(Expression a, Expression b, Expression c) {
  return call<Sylvester<false>>({a, b, schur_form(a), schur_form(b), c})[0];
}

Expression square_root(Expression a) { return call<SquareRoot>({a})[0]; }

Expression logarithm(Expression a) { return call<Logarithm>({a, schur_form(a)})[0]; }

}  // namespace tmbpy::operations
