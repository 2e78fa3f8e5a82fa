#include "gaussian/symmetric.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/node.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

// Differences from rounding pass, even those of single precision.
template <class Entries>
void require_mirrored(const char* name, const Entries& a, Index i, Index j) {
  const Real entry = a(i, j), image = a(j, i);
  const double difference = std::abs(entry.value() - image.value());
  if (difference > 0 &&
      difference > 1e-6 * std::sqrt(std::abs(a(i, i).value())) * std::sqrt(std::abs(a(j, j).value()))) {
    fail(ErrorKind::value, "%s must be symmetric, but has %g at [%td, %td] and %g at [%td, %td]", name,
         entry.value(), i, j, image.value(), j, i);
  }
  // A correlation often starts at zero, where the values would not show that its mirror image was forgotten.
  if (entry.depends_on_parameters() && is_zero(image)) {
    fail(ErrorKind::value,
         "%s must be symmetric, but [%td, %td] depends on parameters and [%td, %td] is always 0", name, i, j,
         j, i);
  }
}

}  // namespace

Gaussian with_symmetric_covariance(const Matrix& covariance) {
  require_square(covariance.rows, covariance.columns, "a covariance");
  for (Index j = 0; j < covariance.rows; ++j)
    for (Index i = 0; i < covariance.rows; ++i) require_mirrored("Sigma", covariance, i, j);
  return Gaussian::with_covariance(covariance);
}

Gaussian with_symmetric_precision(const SparseMatrix& precision, int power, bool normalize) {
  require_square(precision.rows, precision.columns, "a precision");
  const auto entries = [&](Index i, Index j) {
    const auto first = precision.indices.begin(), last = first + precision.starts[j + 1];
    const auto found = std::lower_bound(first + precision.starts[j], last, i);
    return found != last && *found == i ? precision.values[found - first] : Real(0);
  };
  // Only the lower triangle is kept, so the density integrates to 1 even if the two part at other parameters.
  std::vector<Triplet> mirrored;
  for (Index j = 0; j < precision.columns; ++j) {
    for (Index p = precision.starts[j]; p < precision.starts[j + 1]; ++p) {
      const Index i = precision.indices[p];
      require_mirrored("Q", entries, i, j);
      if (i >= j) mirrored.push_back({i, j, precision.values[p]});
      if (i > j) mirrored.push_back({j, i, precision.values[p]});
    }
  }
  return Gaussian::with_precision(from_triplets(precision.rows, precision.rows, mirrored), power, normalize);
}

}  // namespace tmbpy::linalg
