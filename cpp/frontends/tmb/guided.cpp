#include "tmb/guided.hpp"

#define EIGEN_DONT_VECTORIZE  // as in a template
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "library/linalg/node.hpp"

namespace tmbpy::tmb {
namespace {

using Eigen::MatrixXd;
using linalg::Matrix, linalg::Vector;

MatrixXd recorded_values(const Matrix& a) {
  MatrixXd values(a.rows, a.columns);
  for (Index k = 0; k < values.size(); ++k) values.data()[k] = a.values[k].value();
  return values;
}

bool can_guide(const Matrix& a) { return !a.values.empty() && linalg::is_finite(a.values); }

// Turns each column of the first matrix to the side of the guide's, and those of the others with it.
void turn_towards(const MatrixXd& guide, std::initializer_list<Matrix*> matrices) {
  const Matrix& first = **matrices.begin();
  for (Index j = 0; j < first.columns; ++j) {
    Real cosine = 0;
    for (Index i = 0; i < first.rows; ++i) cosine += guide(i, j) * first(i, j);
    const Real side = where(less(cosine, 0), -1, 1);
    for (Matrix* vectors : matrices)
      for (Index i = 0; i < vectors->rows; ++i) (*vectors)(i, j) *= side;
  }
}

// For each rank by real part and then by imaginary, the place of the value that has it.
Vector ranked(const Vector& x, const Vector& y) {
  Vector places(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) {
    Real rank = 0;
    for (std::size_t k = 0; k < x.size(); ++k)
      if (k != j) rank += where(x[k] - x[j], less(x[k], x[j]), where(y[k] - y[j], less(y[k], y[j]), k < j));
    for (std::size_t k = 0; k < x.size(); ++k) places[k] = where(rank - k, places[k], j);
  }
  return places;
}

}  // namespace

linalg::Eigensystem guided_symmetric_eigen(const Matrix& a, bool wants_vectors) {
  linalg::Eigensystem found = linalg::symmetric_eigen(a);
  if (wants_vectors && can_guide(a))
    turn_towards(Eigen::SelfAdjointEigenSolver<MatrixXd>(recorded_values(a)).eigenvectors(),
                 {&found.vectors});
  return found;
}

linalg::SingularValues guided_singular_values(const Matrix& a, bool wants_vectors) {
  linalg::SingularValues found = linalg::singular_values(a);
  if (wants_vectors && can_guide(a))
    turn_towards(Eigen::JacobiSVD<MatrixXd>(recorded_values(a), Eigen::ComputeThinV).matrixV(),
                 {&found.v, &found.u});
  return found;
}

// Each place keeps the rank that its value has in Eigen's order.
linalg::ComplexEigensystem guided_general_eigen(const Matrix& a, bool wants_vectors) {
  const linalg::ComplexEigensystem found = linalg::general_eigen(a, wants_vectors);
  if (!can_guide(a)) return found;
  const Index n = a.rows;
  const Eigen::EigenSolver<MatrixXd> guide(recorded_values(a));
  const Eigen::MatrixXcd directions = guide.eigenvectors();
  Vector real(n), imaginary(n);
  for (Index j = 0; j < n; ++j)
    real[j] = guide.eigenvalues()[j].real(), imaginary[j] = guide.eigenvalues()[j].imag();
  const Vector places = ranked(real, imaginary),
               order = ranked(found.real.values.values, found.imaginary.values.values);
  linalg::ComplexEigensystem result = found;
  for (Index rank = 0; rank < n; ++rank) {
    const auto j = static_cast<Index>(places[rank].value());
    const auto pick = [&](const Matrix& from, Index first, Index step) {
      Vector row(n);
      for (Index k = 0; k < n; ++k) row[k] = from.values[first + k * step];
      return linalg::Table(std::move(row))[order[rank]];
    };
    result.real.values(j, 0) = pick(found.real.values, 0, 1);
    result.imaginary.values(j, 0) = pick(found.imaginary.values, 0, 1);
    if (!wants_vectors) continue;
    Real cosine = 0, sine = 0;
    for (Index i = 0; i < n; ++i) {
      real[i] = pick(found.real.vectors, i, n), imaginary[i] = pick(found.imaginary.vectors, i, n);
      cosine += real[i] * directions(i, j).real() + imaginary[i] * directions(i, j).imag();
      sine += real[i] * directions(i, j).imag() - imaginary[i] * directions(i, j).real();
    }
    const Real size = sqrt(cosine * cosine + sine * sine);
    for (Index i = 0; i < n; ++i) {
      result.real.vectors(i, j) = (real[i] * cosine - imaginary[i] * sine) / size;
      result.imaginary.vectors(i, j) = (real[i] * sine + imaginary[i] * cosine) / size;
    }
  }
  return result;
}

}  // namespace tmbpy::tmb
