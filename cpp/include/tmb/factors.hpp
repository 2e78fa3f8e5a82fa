// Eigen's factorisations of Real, dense and sparse. Its own would compare values, and so record again and
// again. These go to the runtime, and leave to Eigen only what shows its pivots.
#pragma once

#include "tmb/algebra.hpp"

namespace tmbpy::tmb {

using RealMatrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
using RealVector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;
// The same, for which Eigen keeps its own classes.
using EigensMatrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign>;

// At the point being recorded, with no guard. They may steer only what is right at any other point too.
template <class A>
auto recorded_values(const A& a) {
  return a.unaryExpr([](const Real& x) { return x.value(); });
}

inline Eigen::ComputationInfo success_if(const Real& mask) {
  return branch(mask) != 0 ? Eigen::Success : Eigen::NumericalIssue;
}

template <class A>
Eigen::ComputationInfo success_if_finite(const A& a) {
  return success_if(less(abs(a.sum()), HUGE_VAL));
}

// What all have in common. A Solver has `compute`, and `solution` for the runtime's matrices.
template <class Solver>
class Solving {
 public:
  using Scalar = Real;
  using RealScalar = Real;

  template <class B>
  auto solve(const Eigen::DenseBase<B>& b) const {
    auto x = std::make_shared<const linalg::Matrix>(self().solution(to_linalg(b)));
    return Product<RealMatrix, B>(x->rows, x->columns, {x});
  }
  template <class B>
  bool solveInPlace(const Eigen::DenseBase<B>& b) const {
    return b.const_cast_derived() = solve(b), true;
  }

 private:
  const Solver& self() const { return static_cast<const Solver&>(*this); }
};

template <class Matrix, int triangle>
class DenseCholesky : public Solving<DenseCholesky<Matrix, triangle>> {
 public:
  explicit DenseCholesky(Index = 0) {}
  template <class A>
  explicit DenseCholesky(const Eigen::EigenBase<A>& a) {
    compute(a);
  }

  template <class A>
  DenseCholesky& compute(const Eigen::EigenBase<A>& a) {
    const linalg::Matrix given = to_linalg(RealMatrix(a.derived()));
    lower_ =
        from_linalg<Matrix>(linalg::cholesky(triangle == Eigen::Lower ? given : linalg::transpose(given)));
    return *this;
  }

  linalg::Matrix solution(const linalg::Matrix& b) const {
    const linalg::Matrix l = to_linalg(lower_);
    return linalg::solve_triangular(linalg::transpose(l), linalg::solve_triangular(l, b, true), false);
  }

  auto matrixL() const { return lower_.template triangularView<Eigen::Lower>(); }
  auto matrixU() const { return lower_.transpose().template triangularView<Eigen::Upper>(); }
  Matrix matrixLLT() const { return triangle == Eigen::Lower ? lower_ : Matrix(lower_.transpose()); }
  Matrix reconstructedMatrix() const { return lower_ * lower_.transpose(); }
  template <class V>
  DenseCholesky& rankUpdate(const V& v, const Real& weight = 1) {
    return compute(reconstructedMatrix() + weight * (v * v.transpose()));
  }
  Real rcond() const { return Eigen::LLT<EigensMatrix, triangle>(reconstructedMatrix()).rcond(); }
  Eigen::ComputationInfo info() const { return success_if_finite(lower_.diagonal().array().log()); }
  Index rows() const { return lower_.rows(); }
  Index cols() const { return lower_.cols(); }

 private:
  Matrix lower_;
};

// The order of the rows is the one that Eigen chooses at the point being recorded, as in TMB.
template <class Matrix, int triangle>
class DenseLdl : public Solving<DenseLdl<Matrix, triangle>> {
 public:
  explicit DenseLdl(Index = 0) {}
  template <class A>
  explicit DenseLdl(const Eigen::EigenBase<A>& a) {
    compute(a);
  }

  template <class A>
  DenseLdl& compute(const Eigen::EigenBase<A>& a) {
    const linalg::Matrix given = to_linalg(RealMatrix(a.derived()));
    require_size("a factorisation", given.rows, given.columns);
    factors_ = from_linalg<Matrix>(
        linalg::symmetric_from_lower(triangle == Eigen::Lower ? given : linalg::transpose(given)));
    exchanges_.resize(rows());
    for (Index k = 0, largest; k < rows(); ++k) {
      recorded_values(factors_.diagonal().tail(rows() - k)).cwiseAbs().maxCoeff(&largest);
      exchanges_[k] = k + largest;
      factors_.row(k).swap(factors_.row(k + largest));
      factors_.col(k).swap(factors_.col(k + largest));
    }
    factors_ = from_linalg<Matrix>(linalg::ldl(to_linalg(factors_)));
    return *this;
  }

  linalg::Matrix solution(const linalg::Matrix& b) const {
    require_size("a solve", rows(), b.rows);
    linalg::Matrix l = to_linalg(factors_), x = b;
    const auto exchange = [&](Index k) {
      for (Index j = 0; j < x.columns; ++j) std::swap(x(k, j), x(exchanges_[k], j));
    };
    for (Index k = 0; k < rows(); ++k) l(k, k) = 1, exchange(k);
    x = linalg::solve_triangular(l, std::move(x), true);
    for (Index k = 0; k < rows(); ++k) {
      const Real inverse = where(factors_(k, k), 1 / factors_(k, k), 0);
      for (Index j = 0; j < x.columns; ++j) x(k, j) *= inverse;
    }
    x = linalg::solve_triangular(linalg::transpose(l), std::move(x), false);
    for (Index k = rows(); k-- > 0;) exchange(k);
    return x;
  }

  auto matrixL() const { return factors_.template triangularView<Eigen::UnitLower>(); }
  auto matrixU() const { return factors_.transpose().template triangularView<Eigen::UnitUpper>(); }
  auto vectorD() const { return factors_.diagonal(); }
  const auto& transpositionsP() const { return exchanges_; }
  Matrix matrixLDLT() const { return triangle == Eigen::Lower ? factors_ : Matrix(factors_.transpose()); }
  Matrix reconstructedMatrix() const {
    const RealMatrix l = exchanges_.transpose() * RealMatrix(matrixL());
    return RealMatrix(l * vectorD().asDiagonal()) * l.transpose();
  }
  bool isPositive() const { return vectorD().minCoeff() >= 0; }
  bool isNegative() const { return vectorD().maxCoeff() <= 0; }
  Real rcond() const { return Eigen::LDLT<EigensMatrix, triangle>(reconstructedMatrix()).rcond(); }
  Eigen::ComputationInfo info() const { return success_if_finite(vectorD()); }
  Index rows() const { return factors_.rows(); }
  Index cols() const { return factors_.cols(); }

 private:
  Matrix factors_;
  Eigen::Transpositions<Eigen::Dynamic> exchanges_;
};

template <class Matrix>
class DenseLu : public Solving<DenseLu<Matrix>> {
 public:
  explicit DenseLu(Index = 0) {}
  template <class A>
  explicit DenseLu(const Eigen::EigenBase<A>& a) {
    compute(a);
  }

  template <class A>
  DenseLu& compute(const Eigen::EigenBase<A>& a) {
    return a_ = to_linalg(RealMatrix(a.derived())), *this;
  }

  linalg::Matrix solution(const linalg::Matrix& b) const { return linalg::solve(a_, b); }
  auto inverse() const { return this->solve(from_linalg<Matrix>(linalg::identity(rows()))); }
  Real determinant() const { return linalg::determinant(a_); }
  DenseLu transpose() const { return DenseLu(reconstructedMatrix().transpose()); }
  DenseLu adjoint() const { return transpose(); }
  Matrix reconstructedMatrix() const { return from_linalg<Matrix>(a_); }
  Matrix matrixLU() const { return pivoted().matrixLU(); }
  Eigen::PermutationMatrix<Eigen::Dynamic> permutationP() const { return pivoted().permutationP(); }
  Real rcond() const { return pivoted().rcond(); }
  Index rows() const { return a_.rows; }
  Index cols() const { return a_.columns; }

 private:
  auto pivoted() const { return Eigen::PartialPivLU<EigensMatrix>(reconstructedMatrix()); }

  linalg::Matrix a_;
};

// Of a symmetric matrix if `triangle` names one, and otherwise of any.
template <class Matrix, int triangle>
class SparseSolver : public Solving<SparseSolver<Matrix, triangle>> {
 public:
  SparseSolver() = default;
  explicit SparseSolver(const Matrix& a) { factorize(a); }

  void analyzePattern(const Matrix&) {}
  void isSymmetric(bool) {}
  void factorize(const Matrix& a) {
    if constexpr (triangle == 0) a_ = a;
    if constexpr (triangle != 0) a_ = a.template selfadjointView<triangle>();
  }
  SparseSolver& compute(const Matrix& a) { return factorize(a), *this; }

  linalg::Matrix solution(const linalg::Matrix& b) const { return linalg::solve(to_linalg(a_), b); }
  using Solving<SparseSolver>::solve;
  template <class B>
  Matrix solve(const Eigen::SparseMatrixBase<B>& b) const {
    return sparse_from_linalg<Real>(linalg::solve(to_linalg(a_), to_linalg(b)));
  }

  Eigen::ComputationInfo info() const { return success_if_finite(solve(RealVector::Ones(rows()))); }
  Index rows() const { return a_.rows(); }
  Index cols() const { return a_.cols(); }

 protected:
  Matrix a_;
};

template <class Matrix>
struct SparseLu : SparseSolver<Matrix, 0> {
  using SparseSolver<Matrix, 0>::SparseSolver;

  Real logAbsDeterminant() const { return linalg::slogdet(to_linalg(this->a_)).log_abs; }
  Real signDeterminant() const { return linalg::slogdet(to_linalg(this->a_)).sign; }
  Real absDeterminant() const { return exp(logAbsDeterminant()); }
  Real determinant() const { return signDeterminant() * absDeterminant(); }
  SparseLu transpose() const { return SparseLu(Matrix(this->a_.transpose())); }
  SparseLu adjoint() const { return transpose(); }
};

// A solve needs no factor on the tape, so that is made only when it is asked for.
template <class Matrix, int triangle, class Ordering, bool has_root>
class SparseCholesky : public SparseSolver<Matrix, triangle> {
 public:
  using SparseSolver<Matrix, triangle>::SparseSolver;

  void factorize(const Matrix& a) { SparseSolver<Matrix, triangle>::factorize(a), factors_.resize(0, 0); }
  SparseCholesky& compute(const Matrix& a) { return factorize(a), *this; }

  const auto& permutationP() const { return factors(), order_; }
  const auto& permutationPinv() const { return factors(), inverse_order_; }
  auto matrixL() const {
    return factors().template triangularView<has_root ? Eigen::Lower : Eigen::UnitLower>();
  }
  auto matrixU() const {
    return factors().transpose().template triangularView<has_root ? Eigen::Upper : Eigen::UnitUpper>();
  }
  RealVector vectorD() const { return factors(), pivots_; }
  Real determinant() const { return vectorD().prod(); }
  Eigen::ComputationInfo info() const {
    return success_if_finite((has_root ? vectorD() : RealVector(vectorD().cwiseAbs())).array().log());
  }

 private:
  const Matrix& factors() const {
    if (factors_.rows() == this->rows()) return factors_;
    Ordering()(Eigen::SparseMatrix<double>(recorded_values(this->a_)), inverse_order_);
    if (inverse_order_.size() == 0) inverse_order_.setIdentity(this->rows());
    order_ = inverse_order_.inverse();
    std::vector<linalg::Triplet> entries, lower;
    const auto& places = order_.indices();
    to_linalg(this->a_).for_each_entry(
        [&](Index i, Index j, const Real& x) { entries.push_back({places[i], places[j], x}); });
    pivots_.resize(this->rows());
    Real root = 1;
    linalg::ldl(linalg::from_triplets(this->rows(), this->rows(), entries))
        .for_each_entry([&](Index i, Index j, const Real& x) {
          if (i == j) pivots_[j] = x;
          if (i == j && has_root) root = sqrt(x);
          if (i > j || has_root) lower.push_back({i, j, i == j ? root : root * x});
        });
    return factors_ = sparse_from_linalg<Real>(linalg::from_triplets(this->rows(), this->rows(), lower));
  }

  mutable Matrix factors_;
  mutable RealVector pivots_;
  mutable Eigen::PermutationMatrix<Eigen::Dynamic> order_, inverse_order_;
};

}  // namespace tmbpy::tmb

// Makes one of Eigen's classes, with the given arguments, into one of ours.
#define TMBPY_LIST(...) __VA_ARGS__
#define TMBPY_REPLACE(parameters, name, arguments, Ours, our_arguments)                         \
  template <TMBPY_LIST parameters>                                                              \
  class Eigen::name<TMBPY_LIST arguments> : public tmbpy::tmb::Ours<TMBPY_LIST our_arguments> { \
    using Base = tmbpy::tmb::Ours<TMBPY_LIST our_arguments>;                                    \
                                                                                                \
   public:                                                                                      \
    using Base::Base;                                                                           \
  };

#define TMBPY_FACTORS_OF(M)                                           \
  TMBPY_REPLACE((int side), LLT, (M, side), DenseCholesky, (M, side)) \
  TMBPY_REPLACE((int side), LDLT, (M, side), DenseLdl, (M, side))     \
  TMBPY_REPLACE((), PartialPivLU, (M), DenseLu, (M))
TMBPY_FACTORS_OF(tmbpy::tmb::RealMatrix)
TMBPY_FACTORS_OF(tmbutils::matrix<tmbpy::Real>)
#undef TMBPY_FACTORS_OF

#define TMBPY_SPARSE Eigen::SparseMatrix<tmbpy::Real>
TMBPY_REPLACE((class Order), SparseLU, (TMBPY_SPARSE, Order), SparseLu, (TMBPY_SPARSE))
TMBPY_REPLACE((int side, class Order), SimplicialLLT, (TMBPY_SPARSE, side, Order), SparseCholesky,
              (TMBPY_SPARSE, side, Order, true))
TMBPY_REPLACE((int side, class Order), SimplicialLDLT, (TMBPY_SPARSE, side, Order), SparseCholesky,
              (TMBPY_SPARSE, side, Order, false))
#undef TMBPY_SPARSE
