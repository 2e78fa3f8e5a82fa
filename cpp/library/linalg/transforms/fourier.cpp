#include <cmath>

#include "library/linalg/node.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::linalg {
namespace {

// cos(2π turns / count), which is exact at the quarters.
double cosine(Index turns, Index count) {
  turns %= count;
  if (4 * turns % count != 0)
    return std::cos(2 * M_PI * static_cast<double>(turns) / static_cast<double>(count));
  return turns == 0 ? 1 : 2 * turns == count ? -1 : 0;
}

}  // namespace

void fourier(Vector& real, Vector& imaginary, bool inverse) {
  const auto n = static_cast<Index>(real.size());
  const Vector parts = joined(real, imaginary);
  if (n > small_size) {
    const auto formula = [=](const Expressions& x) {
      return Expressions{operations::fourier(x[0], inverse)};
    };
    const Vector result = apply(inverse ? "inverse Fourier transform" : "Fourier transform", {{n, 2}},
                                {{n, 2}}, formula, parts);
    real.assign(result.begin(), result.begin() + n), imaginary.assign(result.begin() + n, result.end());
    return;
  }
  for (Index k = 0; k < n; ++k) {
    real[k] = imaginary[k] = 0;
    for (Index j = 0; j < n; ++j) {
      const double c = cosine(j * k, n), s = (inverse ? 1 : -1) * cosine(4 * j * k + 3 * n, 4 * n);
      real[k] += c * parts[j] - s * parts[n + j];
      imaginary[k] += c * parts[n + j] + s * parts[j];
    }
  }
}

}  // namespace tmbpy::linalg
