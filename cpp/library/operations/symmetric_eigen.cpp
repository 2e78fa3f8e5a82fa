#include "library/operations/spectrum.hpp"
#include "numeric/dense/spectral.hpp"

namespace tmbpy::operations {
namespace {

// The spectrum, and the vectors.
template <bool as_scipy>
class SymmetricEigen final : public Operation {
  Index output_count() const override { return Spectrum::count + 1; }

  void value(const Operands& x, Result* y) const override {
    Array values;
    dense::symmetric_eigen(x[0], as_scipy, values, y[Spectrum::count].matrix);
    set_spectrum(std::move(values), false, x[1](0, 0), y);
  }

  // Within the blocks, Vᵀ dA V is the change of B. Beside them it is Ω B - B Ω, where V changes by V Ω. An
  // entry below the diagonal of A stands for its mirror image too.
  Expressions pullback(const Expressions&, const Expressions& y, const Expressions& w) const override {
    const Expression v = y[Spectrum::count];
    const Expression within = entrywise(y[Spectrum::same], w[Spectrum::blocks]) +
                              divide_by_blocks(transposed(v) * w[Spectrum::count], y[Spectrum::blocks], -1);
    return {half(v * (within + transposed(within)) * transposed(v))};
  }
};

}  // namespace

Expressions symmetric_eigen(Expression a, Expression lasting, bool as_scipy) {
  const Expressions y = (as_scipy ? call<SymmetricEigen<true>> : call<SymmetricEigen<false>>)({a, lasting});
  return {values_of(y), healthy(y[Spectrum::count], y), y[Spectrum::found]};
}

}  // namespace tmbpy::operations
