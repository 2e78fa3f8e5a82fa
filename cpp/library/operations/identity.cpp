#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class Identity final : public Opaque {
  void value(const Operands& x, Result* y) const override { y[0].matrix = dense::identity(x[0].rows); }
};

}  // namespace

Expression identity_like(Expression a) { return call<Identity>({a})[0]; }

}  // namespace tmbpy::operations
