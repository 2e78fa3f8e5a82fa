// Eigen's eigenvalues, singular values and QR decomposition of Real, as single operations of the runtime.
#pragma once

#include <complex>

#include "tmb/factors.hpp"
#include "tmb/guided.hpp"

namespace tmbpy::tmb {

template <class Matrix>
class SymmetricSpectrum {
 public:
  using RealVectorType = RealVector;
  using EigenvectorsType = Matrix;

  explicit SymmetricSpectrum(Index = 0) {}
  template <class A>
  explicit SymmetricSpectrum(const Eigen::EigenBase<A>& a, int options = Eigen::ComputeEigenvectors) {
    compute(a, options);
  }

  template <class A>
  SymmetricSpectrum& compute(const Eigen::EigenBase<A>& a, int options = Eigen::ComputeEigenvectors) {
    lower_ = to_linalg(RealMatrix(a.derived()));
    const linalg::Eigensystem found = guided_symmetric_eigen(lower_, options & Eigen::ComputeEigenvectors);
    values_ = from_linalg<RealVector>(found.values);
    vectors_ = from_linalg<Matrix>(found.vectors);
    return *this;
  }

  const RealVector& eigenvalues() const { return values_; }
  const Matrix& eigenvectors() const { return vectors_; }
  Matrix operatorSqrt() const {
    return from_linalg<Matrix>(linalg::sqrtm(linalg::symmetric_from_lower(lower_)));
  }
  Matrix operatorInverseSqrt() const { return operatorSqrt().inverse(); }
  Eigen::ComputationInfo info() const { return success_if_finite(values_); }

 protected:
  linalg::Matrix lower_;
  RealVector values_;
  Matrix vectors_;
};

// Of A x = λ B x, A B x = λ x or B A x = λ x, which the factor of B makes symmetric.
template <class Matrix>
struct SpectrumOfPair : SymmetricSpectrum<Matrix> {
  static constexpr int usual = Eigen::ComputeEigenvectors | Eigen::Ax_lBx;

  explicit SpectrumOfPair(Index = 0) {}
  SpectrumOfPair(const RealMatrix& a, const RealMatrix& b, int options = usual) { compute(a, b, options); }

  SpectrumOfPair& compute(const RealMatrix& a, const RealMatrix& b, int options = usual) {
    const linalg::Matrix l = linalg::cholesky(to_linalg(b)), inverse = linalg::inverse(l),
                         left = options & (Eigen::ABx_lx | Eigen::BAx_lx) ? linalg::transpose(l) : inverse,
                         half = linalg::multiply(left, linalg::symmetric_from_lower(to_linalg(a)));
    SymmetricSpectrum<Matrix>::compute(from_linalg<Matrix>(linalg::multiply(left, linalg::transpose(half))));
    this->vectors_ = from_linalg<Matrix>(linalg::multiply(
        options & Eigen::BAx_lx ? l : linalg::transpose(inverse), to_linalg(this->vectors_)));
    return *this;
  }
};

template <class Matrix>
class GeneralSpectrum {
  using Complex = std::complex<typename Matrix::Scalar>;

 public:
  using EigenvalueType = Eigen::Matrix<Complex, Eigen::Dynamic, 1>;
  using EigenvectorsType = Eigen::Matrix<Complex, Eigen::Dynamic, Eigen::Dynamic>;

  explicit GeneralSpectrum(Index = 0) {}
  template <class A>
  explicit GeneralSpectrum(const Eigen::EigenBase<A>& a, bool wants_vectors = true) {
    compute(a, wants_vectors);
  }

  template <class A>
  GeneralSpectrum& compute(const Eigen::EigenBase<A>& a, bool wants_vectors = true) {
    const auto [real, imaginary] = guided_general_eigen(to_linalg(RealMatrix(a.derived())), wants_vectors);
    const auto join = [](auto& both, const linalg::Matrix& x, const linalg::Matrix& y) {
      both.resize(x.rows, x.columns);
      for (Index k = 0; k < both.size(); ++k) both.data()[k] = {x.values[k], y.values[k]};
    };
    join(values_, real.values, imaginary.values);
    join(vectors_, real.vectors, imaginary.vectors);
    return *this;
  }

  const EigenvalueType& eigenvalues() const { return values_; }
  const EigenvectorsType& eigenvectors() const { return vectors_; }
  Eigen::ComputationInfo info() const { return success_if_finite(values_.real()); }

 private:
  EigenvalueType values_;
  EigenvectorsType vectors_;
};

template <class Matrix>
class SingularSpectrum : public Solving<SingularSpectrum<Matrix>> {
 public:
  using SingularValuesType = RealVector;

  SingularSpectrum() = default;
  SingularSpectrum(Index, Index, unsigned options = 0) : options_(options) {}
  explicit SingularSpectrum(const RealMatrix& a, unsigned options = 0) { compute(a, options); }

  SingularSpectrum& compute(const RealMatrix& a) { return compute(a, options_); }
  SingularSpectrum& compute(const RealMatrix& a, unsigned options) {
    options_ = options;
    a_ = to_linalg(a);
    const auto [u, values, v] = guided_singular_values(a_, options != 0);
    values_ = from_linalg<RealVector>(values);
    u_ = from_linalg<Matrix>(options & Eigen::ComputeFullU ? linalg::completed(u) : u);
    v_ = from_linalg<Matrix>(options & Eigen::ComputeFullV ? linalg::completed(v) : v);
    return *this;
  }

  SingularSpectrum& setThreshold(const Real& share) { return threshold_ = plain_value(share), *this; }
  double threshold() const { return threshold_ >= 0 ? threshold_ : values_.size() * DBL_EPSILON; }
  linalg::Matrix solution(const linalg::Matrix& b) const {
    return linalg::multiply(linalg::pseudo_inverse(a_, threshold()).inverse, b);
  }
  Index rank() const { return plain_integer(linalg::pseudo_inverse(a_, threshold()).rank); }

  const RealVector& singularValues() const { return values_; }
  const Matrix& matrixU() const { return u_; }
  const Matrix& matrixV() const { return v_; }
  Eigen::ComputationInfo info() const { return success_if_finite(values_); }
  Index rows() const { return a_.rows; }
  Index cols() const { return a_.columns; }

 private:
  linalg::Matrix a_;
  RealVector values_;
  Matrix u_, v_;
  double threshold_ = -1;
  unsigned options_ = 0;
};

// Its signs are LAPACK's already. matrixQR() has only R, and zeros in place of the reflections.
template <class Matrix>
class OrthogonalFactors : public Solving<OrthogonalFactors<Matrix>> {
 public:
  OrthogonalFactors() = default;
  template <class A>
  explicit OrthogonalFactors(const Eigen::EigenBase<A>& a) {
    compute(a);
  }

  template <class A>
  OrthogonalFactors& compute(const Eigen::EigenBase<A>& a) {
    const linalg::OrthogonalFactors found = linalg::orthogonal_factors(to_linalg(RealMatrix(a.derived())));
    q_ = found.q;
    r_.setZero(a.rows(), a.cols());
    r_.topRows(q_.columns) = from_linalg<RealMatrix>(found.r);
    return *this;
  }

  linalg::Matrix solution(const linalg::Matrix& b) const {
    const Index n = q_.columns;
    Matrix x = RealMatrix::Zero(cols(), b.columns);
    x.topRows(n) = from_linalg<RealMatrix>(linalg::solve_triangular(
        to_linalg(r_.topLeftCorner(n, n)), linalg::multiply(linalg::transpose(q_), b), false));
    return to_linalg(x);
  }

  Matrix householderQ() const { return from_linalg<Matrix>(linalg::completed(q_)); }
  const Matrix& matrixQR() const { return r_; }
  Real absDeterminant() const { return abs(r_.diagonal().prod()); }
  Real logAbsDeterminant() const { return r_.diagonal().array().abs().log().sum(); }
  Index rows() const { return r_.rows(); }
  Index cols() const { return r_.cols(); }

 private:
  linalg::Matrix q_;
  Matrix r_;
};

}  // namespace tmbpy::tmb

#define TMBPY_SPECTRA_OF(M)                                                      \
  TMBPY_REPLACE((), SelfAdjointEigenSolver, (M), SymmetricSpectrum, (M))         \
  TMBPY_REPLACE((), GeneralizedSelfAdjointEigenSolver, (M), SpectrumOfPair, (M)) \
  TMBPY_REPLACE((), EigenSolver, (M), GeneralSpectrum, (M))                      \
  TMBPY_REPLACE((), HouseholderQR, (M), OrthogonalFactors, (M))                  \
  TMBPY_REPLACE((), BDCSVD, (M), SingularSpectrum, (M))                          \
  TMBPY_REPLACE((int first), JacobiSVD, (M, first), SingularSpectrum, (M))
TMBPY_SPECTRA_OF(tmbpy::tmb::RealMatrix)
TMBPY_SPECTRA_OF(tmbutils::matrix<tmbpy::Real>)
#undef TMBPY_SPECTRA_OF
#undef TMBPY_REPLACE
#undef TMBPY_LIST
