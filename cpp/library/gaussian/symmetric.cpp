// A matrix is checked in two ways. Where the model runs, an asymmetry is an error that says where it is. A
// recording is evaluated at other parameters too, so it gets guards that make the matrix NaN where it is not
// symmetric.
#include "library/gaussian/symmetric.hpp"

#include <algorithm>
#include <cmath>

#include "library/linalg/node.hpp"
#include "record/faults.hpp"
#include "tmbpy/error.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::linalg {
namespace {

bool is_asymmetry(double difference, double row_diagonal, double column_diagonal) {
  constexpr double rounding = 1e-6;  // even that of single precision passes
  return difference != 0 && std::abs(difference) > rounding * std::sqrt(std::abs(row_diagonal)) *
                                                       std::sqrt(std::abs(column_diagonal));
}

// The guard of one pair of entries: 0, or NaN.
constexpr Function pair_guard{"symmetry", 3,
                              [](const Block& block) {
                                const double* const* x = block.arguments;
                                for (int i = 0; i < block.count; ++i)
                                  block.partials[0][i] = is_asymmetry(x[0][i], x[1][i], x[2][i]) ? NAN : 0;
                              },
                              ~1u};

// The guard of many pairs as one node. Its inputs are the diagonal, and then each entry with its image.
class MatrixGuard final : public Opaque {
 public:
  explicit MatrixGuard(std::vector<Index> positions) : positions_(std::move(positions)) {}

 private:
  void value(const Operands& x, Result* y) const override {
    const double *diagonal = x[0].values.data(), *pairs = diagonal + x[0].rows - positions_.size();
    bool is_symmetric = true;
    for (std::size_t k = 0; k < positions_.size(); k += 2)
      is_symmetric &=
          !is_asymmetry(pairs[k] - pairs[k + 1], diagonal[positions_[k]], diagonal[positions_[k + 1]]);
    y[0].matrix.assign(1, 1, is_symmetric ? 0 : NAN);
  }

  std::vector<Index> positions_;
};

class Symmetry {
 public:
  Symmetry(const char* name, Vector diagonal) : name_(name), diagonal_(std::move(diagonal)) {}

  // Given the entries at [i, j] and [j, i], once for each pair.
  void require(Index i, Index j, const Real& entry, const Real& image) {
    if (is_asymmetry(entry.value() - image.value(), diagonal_[i].value(), diagonal_[j].value())) {
      fail(ErrorKind::value, "%s must be symmetric, but has %g at [%td, %td] and %g at [%td, %td]", name_,
           entry.value(), i, j, image.value(), j, i);
    }
    require_no_lone_parameter(i, j, entry, image);
    require_no_lone_parameter(j, i, image, entry);
    const bool is_settled =
        entry.depends_on_parameters() == image.depends_on_parameters() &&
        (!entry.depends_on_parameters() || RealAccess::address(entry) == RealAccess::address(image));
    if (is_settled) return;
    positions_.insert(positions_.end(), {i, j});
    pairs_.insert(pairs_.end(), {entry, image});
  }

  // The diagonal with the guards added.
  Vector guarded_diagonal() const {
    constexpr std::size_t few_pairs = tiny_size * (tiny_size - 1) / 2;
    Vector result = diagonal_;
    // A node would keep scalar code of random effects from being batched.
    const Vector numbers = joined(diagonal_, pairs_);
    const double work = static_cast<double>(pairs_.size()) / static_cast<double>(3 * diagonal_.size());
    if (pairs_.size() > 2 * few_pairs && repays_node(is_random(numbers), work)) {
      result[0] +=
          apply("symmetry", positions_, [&] { return std::make_shared<MatrixGuard>(positions_); }, numbers);
      return result;
    }
    for (std::size_t k = 0; k < pairs_.size(); k += 2) {
      const Index i = positions_[k], j = positions_[k + 1];
      result[i] += apply(pair_guard, pairs_[k] - pairs_[k + 1], diagonal_[i], diagonal_[j]);
    }
    return result;
  }

 private:
  // A correlation often starts at zero, where the values would not show that its mirror image was forgotten.
  void require_no_lone_parameter(Index i, Index j, const Real& entry, const Real& image) const {
    if (entry.depends_on_parameters() && is_zero(image)) {
      fail(ErrorKind::value,
           "%s must be symmetric, but [%td, %td] depends on parameters and [%td, %td] is always 0", name_, i,
           j, j, i);
    }
  }

  const char* name_;
  Vector diagonal_, pairs_;
  std::vector<Index> positions_;  // the row and column of each of the pairs that may part
};

}  // namespace

Gaussian with_symmetric_covariance(Matrix covariance) {
  require_square(covariance.rows, covariance.columns, "a covariance");
  const Index size = covariance.rows;
  Vector diagonal(size);
  for (Index j = 0; j < size; ++j) diagonal[j] = covariance(j, j);
  Symmetry symmetry("Sigma", diagonal);
  for (Index j = 0; j < size; ++j)
    for (Index i = j + 1; i < size; ++i) symmetry.require(i, j, covariance(i, j), covariance(j, i));
  diagonal = symmetry.guarded_diagonal();
  for (Index j = 0; j < size; ++j) covariance(j, j) = diagonal[j];
  return Gaussian::with_covariance(covariance);
}

Gaussian with_symmetric_precision(const SparseMatrix& precision, int power, bool normalize) {
  require_square(precision.rows, precision.columns, "a precision");
  const Index size = precision.rows;
  Vector diagonal(size);
  for (Index j = 0; j < size; ++j)
    if (const Real* entry = precision.find(j, j)) diagonal[j] = *entry;
  Symmetry symmetry("Q", diagonal);
  // The lower triangle serves for both, so that rounding leaves no asymmetry.
  std::vector<Triplet> mirrored;
  precision.for_each_entry([&](Index i, Index j, const Real& entry) {
    const Real* image = precision.find(j, i);
    if (i > j || !image) symmetry.require(i, j, entry, image ? *image : 0);
    if (i > j) mirrored.insert(mirrored.end(), {{i, j, entry}, {j, i, entry}});
  });
  diagonal = symmetry.guarded_diagonal();
  for (Index j = 0; j < size; ++j)
    if (precision.find(j, j) || !is_zero(diagonal[j])) mirrored.push_back({j, j, diagonal[j]});
  return Gaussian::with_precision(from_triplets(size, size, mirrored), power, normalize);
}

}  // namespace tmbpy::linalg
