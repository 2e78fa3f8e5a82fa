#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

using Signal = std::vector<std::complex<double>>;

// The library's time grows with the largest prime factor of the length.
bool has_small_factors(Index length) {
  for (Index factor = 2; factor < 50; ++factor)
    while (length % factor == 0) length /= factor;
  return length == 1;
}

Signal transform(const Signal& x) {
  thread_local Eigen::FFT<double> library;
  const auto n = static_cast<Index>(x.size());
  Signal y;
  if (has_small_factors(n)) return library.fwd(y, x), y;
  // Bluestein's convolution, by 2 j k = j² + k² - (k - j)².
  const Index padded = Index{4} << std::ilogb(n);
  Signal chirp(n), a(padded), b(padded);
  for (Index k = 0; k < n; ++k) {
    chirp[k] = std::polar(1.0, -M_PI * static_cast<double>(k * k % (2 * n)) / static_cast<double>(n));
    a[k] = x[k] * chirp[k];
    b[k] = b[(padded - k) % padded] = std::conj(chirp[k]);
  }
  a = transform(a), b = transform(b);
  for (Index k = 0; k < padded; ++k) a[k] *= b[k];
  library.inv(y, a);
  for (Index k = 0; k < n; ++k) chirp[k] *= y[k];
  return chirp;
}

// The inverse is the transform of the parts in the other order.
template <bool is_inverse>
class Fourier final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Signal signal(x[0].rows);
    for (Index i = 0; i < x[0].rows; ++i) signal[i] = {x[0](i, is_inverse), x[0](i, !is_inverse)};
    signal = transform(signal);
    Array& parts = y[0].matrix.assign(x[0].rows, 2);
    for (Index i = 0; i < parts.rows; ++i)
      parts(i, is_inverse) = signal[i].real(), parts(i, !is_inverse) = signal[i].imag();
  }

  Expressions pullback(const Expressions&, const Expressions&, const Expressions& w) const override {
    return call<Fourier<!is_inverse>>(w);
  }
};

}  // namespace

Expression fourier(Expression parts, bool is_inverse) {
  return (is_inverse ? call<Fourier<true>> : call<Fourier<false>>)({parts})[0];
}

}  // namespace tmbpy::operations
