#include "library/operations/sparse/operations.hpp"

namespace tmbpy::operations {
namespace {

const double* column(const Array& a, Index j) { return a.panel().from(0, j).data; }

// The entries of G Xᵀ on the pattern, or those of X Gᵀ.
class Outer final : public OnPattern {
  using OnPattern::OnPattern;

  void value(const Operands& x, Result* y) const override {
    double* entries = y[0].matrix.assign(pattern_->entry_count(), 1).data();
    for (Index j = 0; j < x[0].columns; ++j)
      pattern_->add_outer(1, column(x[is_transposed_], j), column(x[!is_transposed_], j), entries);
  }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override;
};

// A X or Aᵀ X.
class Product final : public OnPattern {
  using OnPattern::OnPattern;

  void value(const Operands& x, Result* y) const override {
    Array& product = y[0].matrix.assign(x[1].rows, x[1].columns);
    for (Index j = 0; j < product.columns; ++j)
      pattern_->add_product(column(x[0], 0), is_transposed_, 1, column(x[1], j), &product(0, j));
  }

  Reads pattern(Index input) const override { return input == 1 ? Reads::column : Reads::all; }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {call_on<Outer>(pattern_, is_transposed_, {w[0], x[1]}),
            call_on<Product>(pattern_, !is_transposed_, {x[0], w[0]})};
  }
};

Expressions Outer::pullback(const Expressions& x, const Expressions&, const Expressions& w) const {
  return {call_on<Product>(pattern_, is_transposed_, {w[0], x[1]}),
          call_on<Product>(pattern_, !is_transposed_, {w[0], x[0]})};
}

class Factorization final : public Opaque {
 public:
  explicit Factorization(const SharedPattern& pattern) : factorize_(sparse::make_factorizer(*pattern)) {}

 private:
  void value(const Operands& x, Result* y) const override { y[0].kept = factorize_(x[0].values); }

  std::function<sparse::Factor(const std::vector<double>&)> factorize_;
};

// X = A⁻¹ B or A⁻ᵀ B, from A, its factor and B.
class Solve final : public OnPattern {
  using OnPattern::OnPattern;

  void value(const Operands& x, Result* y) const override {
    y[0].matrix = x.kept<sparse::Factor>(1)(x[2], is_transposed_);
  }

  Reads pattern(Index input) const override { return input == 2 ? Reads::column : Reads::all; }

  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression g = call_on<Solve>(pattern_, !is_transposed_, {x[0], x[1], w[0]});
    return {call_on<Outer>(pattern_, is_transposed_, {-g, y[0]}), {}, g};
  }
};

}  // namespace

Expression sparse_solve(const SharedPattern& pattern, Expression a, Expression b) {
  return call_on<Solve>(pattern, false, {a, call(std::make_shared<const Factorization>(pattern), {a})[0], b});
}

}  // namespace tmbpy::operations
