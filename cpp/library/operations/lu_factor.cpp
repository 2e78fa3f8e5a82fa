#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

class LuFactor final : public Opaque {
  void value(const Operands& x, Result* y) const override { y[0].kept = dense::LuFactor(x[0]); }
};

}  // namespace

Expression lu_factor(Expression a) { return call<LuFactor>({a})[0]; }

}  // namespace tmbpy::operations
