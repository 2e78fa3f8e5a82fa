#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Transpose final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const Array& a = x[0];
    dense::kernels().transpose(a.rows, a.columns, a.panel(), y[0].matrix.assign(a.columns, a.rows).panel());
  }
  Reads pattern(Index) const override { return Reads::mirror_entry; }
  Expressions pullback(const Expressions&, const Expressions&, const Expressions& w) const override {
    return {transposed(w[0])};
  }
};

}  // namespace

Expression transposed(Expression a) { return call<Transpose>({a})[0]; }

}  // namespace tmbpy::operations
