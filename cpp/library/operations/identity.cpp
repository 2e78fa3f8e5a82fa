#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Identity final : public Opaque {
  void value(const Operands& x, Result* y) const override {
    Array& identity = y[0].matrix.assign(x[0].rows, x[0].rows);
    for (Index j = 0; j < identity.rows; ++j) identity(j, j) = 1;
  }
};

}  // namespace

Expression identity_like(Expression a) { return call<Identity>({a})[0]; }

}  // namespace tmbpy::operations
