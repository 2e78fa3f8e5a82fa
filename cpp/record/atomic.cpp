#include "record/atomic.hpp"

#include "ir/primitives.hpp"

namespace tmbpy {
namespace {

const Function& function_of(const Recorder::Callee& callee) {
  if (const auto* function = std::get_if<const Function*>(&callee)) return **function;
  fail(ErrorKind::runtime, "CppAD cannot sweep an operation that has no scalar code");
}

// A function along the curve x(t) = Σ x[k][m] tᵐ.
class Composition {
 public:
  Composition(const Function& function, const double* x, int order, int extra_order)
      : function_(function), x_(x), stride_(order + 1) {
    double point[max_arity] = {};
    for (int k = 0; k < function.arity; ++k) point[k] = x[k * stride_];
    partials_ = partials_at(function, point, order + extra_order, ~0u);
  }

  // The coefficient of tᵐ in partial `number` of the function, for m ≤ 2.
  double coefficient(int number, int m) const {
    if (number < 0) return 0;
    if (m == 0) return partials_[number];
    // d/dt g(x) = Σ gₖ(x) x′ₖ, compared term by term.
    double sum = 0;
    for (int k = 0; k < function_.arity; ++k) {
      for (int j = 1; j <= m; ++j) {
        sum +=
            j * strong_multiply(x_[k * stride_ + j], coefficient(next_partial(function_, number, k), m - j));
      }
    }
    return sum / m;
  }

 private:
  const Function& function_;
  const double* x_;
  int stride_;
  std::array<double, max_partials> partials_;
};

}  // namespace

bool Recorder::Atomic::forward(std::size_t call_id, const Vector<bool>&, std::size_t, std::size_t order,
                               const Vector<double>& x, Vector<double>& y) {
  const Composition composition(function_of(active_->callees_[call_id]), x.data(), static_cast<int>(order),
                                0);
  for (std::size_t m = 0; m <= order; ++m) y[m] = composition.coefficient(0, static_cast<int>(m));
  return true;
}

// The derivative of y's coefficient m by x[k][j] is coefficient m - j of the partial by argument k.
bool Recorder::Atomic::reverse(std::size_t call_id, const Vector<bool>&, std::size_t order,
                               const Vector<double>& x, const Vector<double>&, Vector<double>& x_weights,
                               const Vector<double>& y_weights) {
  const Function& function = function_of(active_->callees_[call_id]);
  const int last = static_cast<int>(order);
  const Composition composition(function, x.data(), last, 1);
  for (int k = 0; k < function.arity; ++k) {
    for (int j = 0; j <= last; ++j) {
      double& weight = x_weights[k * (last + 1) + j] = 0;
      for (int m = j; m <= last; ++m) {
        weight += strong_multiply(y_weights[m], composition.coefficient(next_partial(function, 0, k), m - j));
      }
    }
  }
  return true;
}

}  // namespace tmbpy
