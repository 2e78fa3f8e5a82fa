// density::, TMB's multivariate normal distributions. Each returns the negative log density.
//
// A class here only describes a distribution. Its over() gives the runtime's Gaussian for an argument of a
// given shape, of which it spans ndim() axes.
#pragma once

#include "tmb/algebra.hpp"
#include "tmb/fields.hpp"
#include "tmb/report.hpp"

namespace tmbpy::tmb {

template <class X>
Shape argument_shape(const X& x) {
  const Shape shape = dense_shape(x);
  return !is_array<X> && shape.size() == 2 && (shape[0] == 1 || shape[1] == 1) ? Shape{x.size()} : shape;
}

template <class X>
using IfDense = std::enable_if_t<is_dense<X>, int>;

// What all the classes share.
template <class Derived, class T>
class Distribution {
 public:
  using scalartype = T;
  using vectortype = vector<T>;
  using matrixtype = matrix<T>;
  using arraytype = array<T>;

  template <class X, IfDense<X> = 0>
  T operator()(const X& x) const {
    return from_real<T>(-self().over(argument_shape(x)).log_density(to_linalg(x).values));
  }

  template <class X>
  T Quadform(const X& x) const {
    return from_real<T>(self().over(argument_shape(x)).quadratic_form(to_linalg(x).values));
  }

  // The precision times x, along the last axes.
  array<T> jacobian(const array<T>& x) const {
    const Shape shape = shape_of(x);
    const Index axes = self().ndim();
    const Gaussian all = Gaussian::separable(
        {Gaussian::standard(element_count(other_axes(shape, axes))), self().over(last_axes(shape, axes))});
    return array_of<T>(shape, all.precision_times(to_linalg(x).values));
  }

  // The lower Cholesky factor of the covariance, times u.
  template <class X>
  auto sqrt_cov_scale(const X& u) const {
    const linalg::Matrix root = linalg::cholesky(self().over(argument_shape(u)).covariance());
    const auto values = linalg::multiply(root, linalg::Matrix(u.size(), 1, to_linalg(u).values)).values;
    if constexpr (is_array<X>) {
      return array_of<T>(shape_of(u), values);
    } else {
      return vector_of<T>(values);
    }
  }

  template <class X>
  void simulate(X&& x) const {
    const linalg::Vector values = draw(self().over(argument_shape(x)));
    for (Index i = 0; i < x.size(); ++i) x(i) = from_real<T>(values[i]);
  }

  // These are for the classes that know their size.
  vector<T> simulate() const { return vector_of<T>(draw(self().over({self().size()}))); }
  vector<T> variance() const { return vector_of<T>(self().over({self().size()}).variances()); }

 private:
  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

// A distribution of one vector, given by a matrix. Copies share what it has recorded.
template <class T>
class MatrixDistribution : public Distribution<MatrixDistribution<T>, T> {
 public:
  T logdetQ = 0;

  int ndim() const { return 1; }
  Index size() const { return gaussian_ ? gaussian_->size() : 0; }
  Gaussian over(const Shape& shape) const { return fitted(gaussian_, shape); }

 protected:
  void set(Gaussian gaussian) {
    logdetQ = from_real<T>(gaussian.log_determinant());
    gaussian_ = std::move(gaussian);
  }

 private:
  std::optional<Gaussian> gaussian_;
};

}  // namespace tmbpy::tmb

namespace density {

using namespace tmbutils;

template <class T>
class MVNORM_t : public tmbpy::tmb::MatrixDistribution<T> {
 public:
  MVNORM_t() = default;
  MVNORM_t(const matrix<T>& covariance, bool = true) { setSigma(covariance); }

  void setSigma(const matrix<T>& covariance, bool = true) {
    this->set(tmbpy::tmb::Gaussian::with_covariance(tmbpy::tmb::to_linalg(covariance)));
    covariance_ = std::make_shared<const matrix<T>>(covariance);
  }
  matrix<T> cov() const { return covariance_ ? *covariance_ : matrix<T>(); }

  using tmbpy::tmb::MatrixDistribution<T>::operator();
  // Of the values whose `keep` is 1.
  T operator()(const vector<T>& x, const vector<T>& keep) const {
    using namespace tmbpy::tmb;
    return from_real<T>(-marginal_log_density(to_linalg(cov()), to_linalg(x).values, to_linalg(keep).values));
  }

 protected:
  std::shared_ptr<const matrix<T>> covariance_;
};

template <class T>
class UNSTRUCTURED_CORR_t : public MVNORM_t<T> {
 public:
  UNSTRUCTURED_CORR_t() = default;
  UNSTRUCTURED_CORR_t(const vector<T>& theta) {
    using namespace tmbpy;
    const linalg::Vector values = tmb::to_linalg(theta).values;
    this->set(tmb::Gaussian::unstructured(values));
    this->covariance_ = std::make_shared<const matrix<T>>(
        tmb::from_linalg<matrix<T>>(linalg::unstructured_correlation(values)));
  }
};

template <class T>
class GMRF_t : public tmbpy::tmb::MatrixDistribution<T> {
 public:
  GMRF_t() = default;
  GMRF_t(const SparseMatrix<T>& precision, int power = 1, bool normalize = true) {
    setQ(precision, power, normalize);
  }
  GMRF_t(const array<T>& nodes, const vector<T>& delta, int power = 1, bool normalize = true) {
    using namespace tmbpy::tmb;
    const auto precision = lattice_precision(to_linalg(nodes.matrix()), to_linalg(delta).values);
    set_precision(precision, power, normalize);
  }

  void setQ(const SparseMatrix<T>& precision, int power = 1, bool normalize = true) {
    set_precision(tmbpy::tmb::to_linalg(precision), power, normalize);
  }

 private:
  // In TMB a power of 0 acts as `false`, so that a DATA_INTEGER can say whether to normalise.
  void set_precision(const tmbpy::linalg::SparseMatrix& precision, int power, bool normalize) {
    this->set(tmbpy::tmb::markov_field(precision, power ? power : 1, normalize && power));
  }
};

template <class T>
class N01 : public tmbpy::tmb::Distribution<N01<T>, T> {
 public:
  using tmbpy::tmb::Distribution<N01, T>::operator();
  T operator()(const T& x) const { return (x * x + std::log(2 * M_PI)) / 2; }

  int ndim() const { return 1; }
  Index size() const { return 1; }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const {
    return tmbpy::tmb::Gaussian::standard(tmbpy::tmb::element_count(shape));
  }
};

// A series along the last axis, each slice of which has the marginal distribution.
template <class Marginal>
class AR1_t : public tmbpy::tmb::Distribution<AR1_t<Marginal>, typename Marginal::scalartype> {
  using T = typename Marginal::scalartype;

 public:
  AR1_t() = default;
  AR1_t(const T& phi, const Marginal& marginal = {}) : phi_(phi), marginal_(marginal) {}

  int ndim() const { return std::is_same_v<Marginal, N01<T>> ? 1 : 1 + marginal_.ndim(); }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const {
    using namespace tmbpy::tmb;
    const Gaussian series = Gaussian::autoregressive({phi_}, element_count(last_axes(shape, 1)));
    if (std::is_same_v<Marginal, N01<T>> && shape.size() <= 1) return series;
    return Gaussian::separable({marginal_.over(other_axes(shape, 1)), series});
  }

 private:
  T phi_ = 0;
  Marginal marginal_;
};

template <class T>
class ARk_t : public tmbpy::tmb::Distribution<ARk_t<T>, T> {
 public:
  ARk_t() = default;
  ARk_t(const vector<T>& phi) : phi_(tmbpy::tmb::to_linalg(phi).values) {}

  vector<T> cov(int lags) const {
    return tmbpy::tmb::vector_of<T>(tmbpy::linalg::autocorrelations(phi_, lags));
  }
  int ndim() const { return 1; }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const {
    return tmbpy::tmb::Gaussian::autoregressive(phi_, tmbpy::tmb::element_count(shape));
  }

 private:
  tmbpy::linalg::Vector phi_;
};

template <class Unscaled>
class SCALE_t : public tmbpy::tmb::Distribution<SCALE_t<Unscaled>, typename Unscaled::scalartype> {
  using T = typename Unscaled::scalartype;

 public:
  SCALE_t() = default;
  SCALE_t(const Unscaled& unscaled, const T& scale) : unscaled_(unscaled), scale_(scale) {}

  int ndim() const { return unscaled_.ndim(); }
  Index size() const { return unscaled_.size(); }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const { return unscaled_.over(shape).scaled(scale_); }

 private:
  Unscaled unscaled_;
  T scale_ = 1;
};

template <class Unscaled>
class VECSCALE_t : public tmbpy::tmb::Distribution<VECSCALE_t<Unscaled>, typename Unscaled::scalartype> {
 public:
  VECSCALE_t() = default;
  VECSCALE_t(const Unscaled& unscaled, const vector<typename Unscaled::scalartype>& scales)
      : unscaled_(unscaled), scales_(tmbpy::tmb::to_linalg(scales).values) {}

  int ndim() const { return unscaled_.ndim(); }
  Index size() const { return scales_.size(); }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const { return unscaled_.over(shape).scaled(scales_); }

 private:
  Unscaled unscaled_;
  tmbpy::linalg::Vector scales_;
};

// The first distribution takes the last axes.
template <class Outer, class Inner>
class SEPARABLE_t : public tmbpy::tmb::Distribution<SEPARABLE_t<Outer, Inner>, typename Outer::scalartype> {
 public:
  SEPARABLE_t() = default;
  SEPARABLE_t(const Outer& outer, const Inner& inner) : outer_(outer), inner_(inner) {}

  int ndim() const { return outer_.ndim() + inner_.ndim(); }
  tmbpy::tmb::Gaussian over(const tmbpy::Shape& shape) const {
    using namespace tmbpy::tmb;
    if (static_cast<int>(shape.size()) < ndim()) {
      tmbpy::fail(tmbpy::ErrorKind::value, "SEPARABLE needs an array of %d axes, but got one of %zu", ndim(),
                  shape.size());
    }
    const Index axes = outer_.ndim();
    return Gaussian::separable({inner_.over(other_axes(shape, axes)), outer_.over(last_axes(shape, axes))});
  }

 private:
  Outer outer_;
  Inner inner_;
};

template <class Derived>
MVNORM_t<typename Derived::Scalar> MVNORM(const EigenBase<Derived>& covariance, bool = true) {
  return {covariance};
}
template <class T>
MVNORM_t<T> MVNORM(const matrix<T>& covariance, bool = true) {
  return {covariance};
}

template <class T>
UNSTRUCTURED_CORR_t<T> UNSTRUCTURED_CORR(const vector<T>& theta) {
  return {theta};
}

// A bool says whether to normalise, where an int is a power of the precision.
template <class T>
GMRF_t<T> GMRF(const SparseMatrix<T>& precision, bool normalize = true) {
  return {precision, 1, normalize};
}
template <class T>
GMRF_t<T> GMRF(const SparseMatrix<T>& precision, int power, bool normalize = true) {
  return {precision, power, normalize};
}
template <class Derived, class... Options>
GMRF_t<typename Derived::Scalar> GMRF(const SparseMatrixBase<Derived>& expression, Options... options) {
  return GMRF(SparseMatrix<typename Derived::Scalar>(expression), options...);
}
template <class T, class Delta>
GMRF_t<T> GMRF(const array<T>& nodes, const Delta& delta, int power = 1, bool normalize = true) {
  vector<T> deltas(nodes.cols());
  deltas = delta;
  return {nodes, deltas, power, normalize};
}

template <class T>
AR1_t<N01<T>> AR1(const T& phi) {
  return {phi};
}
template <class Marginal>
AR1_t<Marginal> AR1(const typename Marginal::scalartype& phi, const Marginal& marginal) {
  return {phi, marginal};
}

template <class T>
ARk_t<T> ARk(const vector<T>& phi) {
  return {phi};
}

template <class Unscaled>
SCALE_t<Unscaled> SCALE(const Unscaled& unscaled, const typename Unscaled::scalartype& scale) {
  return {unscaled, scale};
}

template <class Unscaled>
VECSCALE_t<Unscaled> VECSCALE(const Unscaled& unscaled, const vector<typename Unscaled::scalartype>& scales) {
  return {unscaled, scales};
}

template <class Outer, class Inner>
SEPARABLE_t<Outer, Inner> SEPARABLE(const Outer& outer, const Inner& inner) {
  return {outer, inner};
}

}  // namespace density
