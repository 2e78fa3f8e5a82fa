#include "ir/primitives.hpp"
#include "library/operations/decompositions.hpp"

namespace tmbpy::operations {
namespace {

class Entrywise final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const double* other = x[1].values.data();
    for (double& entry : (y[0].matrix = x[0]).values) entry = strong_multiply(entry, *other++);
  }

  Reads pattern(Index) const override { return Reads::entry; }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return {entrywise(w[0], x[1]), entrywise(w[0], x[0])};
  }
};

}  // namespace

Expression entrywise(Expression a, Expression b) { return call<Entrywise>({a, b})[0]; }

}  // namespace tmbpy::operations
