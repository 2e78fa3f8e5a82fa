// wᵀ exp(A) b, and its derivatives along directions, are linear in w, in b and in each direction. The
// operations here leave one of those places open, and a pullback fills it with the weight.
#include "library/operations/sparse/exponential.hpp"
#include "library/operations/sparse/operations.hpp"

namespace tmbpy::operations {
namespace {

sparse::Exponential exponential_of(const SharedPattern& pattern, const Operands& x, Index first_direction) {
  std::vector<const double*> directions;
  for (Index k = first_direction; k < x.size(); ++k) directions.push_back(x[k].values.data());
  return {*pattern, x[0].values.data(), std::move(directions)};
}

// The derivatives of the form by each of A, w, b and the directions, which `all` holds in that order.
Expressions differentiate_form(const SharedPattern& pattern, const Expressions& all);

// From A, b and the directions, with w open. Or, transposed, with b open.
class Action final : public OnPattern {
  using OnPattern::OnPattern;

  void value(const Operands& x, Result* y) const override {
    y[0].matrix = exponential_of(pattern_, x, 2).apply(x[1], is_transposed_);
  }

  Reads pattern(Index input) const override { return input == 1 ? Reads::column : Reads::all; }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions all = x;
    all.insert(all.begin() + 1 + is_transposed_, w[0]);
    Expressions parts = differentiate_form(pattern_, all);
    parts.erase(parts.begin() + 1 + is_transposed_);
    return parts;
  }
};

// From A, w, b and the directions, with one more direction open.
class Gradient final : public OnPattern {
  using OnPattern::OnPattern;

  void value(const Operands& x, Result* y) const override {
    y[0].matrix = exponential_of(pattern_, x, 3).gradient(x[1], x[2]);
  }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions all = x;
    all.push_back(w[0]);
    Expressions parts = differentiate_form(pattern_, all);
    parts.pop_back();
    return parts;
  }
};

Expressions differentiate_form(const SharedPattern& pattern, const Expressions& all) {
  Expressions parts{call_on<Gradient>(pattern, false, all)};
  for (std::size_t k = 1; k < all.size(); ++k) {
    Expressions others = all;
    others.erase(others.begin() + k);
    parts.push_back(k < 3 ? call_on<Action>(pattern, k == 2, others)
                          : call_on<Gradient>(pattern, false, others));
  }
  return parts;
}

}  // namespace

Expression exponential_action(const SharedPattern& pattern, Expression a, Expression b) {
  return call_on<Action>(pattern, false, {a, b});
}

}  // namespace tmbpy::operations
