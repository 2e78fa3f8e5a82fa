// The interface of a Gaussian, and the kinds that are made from others.
#include <algorithm>
#include <cmath>

#include "library/gaussian/structure.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using Part = std::shared_ptr<const Structure>;

Index size_of(const Vector& x) { return static_cast<Index>(x.size()); }

void require_size(const Structure& structure, const Vector& x, const char* what) {
  if (size_of(x) != structure.size)
    fail(ErrorKind::value, "a Gaussian density of dimension %td was given %td %s", structure.size, size_of(x),
         what);
}

// With one scale, or one for each value.
class Scaled final : public Structure {
 public:
  Scaled(Part inner, Vector scales)
      : Structure(inner->size), inner_(std::move(inner)), scales_(std::move(scales)) {
    for (const Real& scale : scales_) reciprocals_.push_back(1 / scale);
  }

  void apply(Step step, Vector& x) const override {
    if (step == Step::whiten) multiply_by(reciprocals_, x);
    inner_->apply(step, x);
    if (step == Step::whiten_transposed) multiply_by(reciprocals_, x);
    if (step == Step::color) multiply_by(scales_, x);
  }
  bool is_weighted() const override { return inner_->is_weighted(); }

  Real quadratic_form(Vector x) const override {
    // A random scale outside the sum would join all of its terms into one.
    if (scales_.size() == 1 && !scales_[0].depends_on_random_effects())
      return inner_->quadratic_form(std::move(x)) * (reciprocals_[0] * reciprocals_[0]);
    multiply_by(reciprocals_, x);
    return inner_->quadratic_form(std::move(x));
  }

  Real log_determinant() const override {
    Real sum = 0;
    for (const Real& scale : scales_) sum += log(scale);
    return inner_->log_determinant() - (scales_.size() == 1 ? 2.0 * static_cast<double>(size) : 2.0) * sum;
  }

  Matrix covariance() const override {
    Matrix result = inner_->covariance();
    for (Index j = 0; j < size; ++j)
      for (Index i = 0; i < size; ++i) result(i, j) *= at(scales_, i) * at(scales_, j);
    return result;
  }

  Vector variances() const override {
    Vector result = inner_->variances();
    for (Index i = 0; i < size; ++i) result[i] *= at(scales_, i) * at(scales_, i);
    return result;
  }

 private:
  static const Real& at(const Vector& factors, Index i) { return factors[factors.size() == 1 ? 0 : i]; }
  void multiply_by(const Vector& factors, Vector& x) const {
    for (Index i = 0; i < size; ++i) x[i] *= at(factors, i);
  }

  Part inner_;
  Vector scales_, reciprocals_;
};

// A Kronecker product is applied one axis at a time, and never formed.
class Separable final : public Structure {
 public:
  Separable(std::vector<Part> axes, Index size) : Structure(size), axes_(std::move(axes)) {}

  void apply(Step step, Vector& x) const override {
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) apply_along(axis, step, x);
  }
  bool is_weighted() const override { return std::any_of(axes_.begin(), axes_.end(), weighted); }

  // If just one axis is weighted, its own form of each line reads only half of its matrix.
  Real quadratic_form(Vector x) const override {
    if (std::count_if(axes_.begin(), axes_.end(), weighted) != 1)
      return Structure::quadratic_form(std::move(x));
    const std::size_t last = std::find_if(axes_.begin(), axes_.end(), weighted) - axes_.begin();
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      if (axis != last) apply_along(axis, Step::whiten, x);
    Real sum = 0;
    for_lines(last, x, [&](Vector& line) { sum += axes_[last]->quadratic_form(line); });
    return sum;
  }

  Real log_determinant() const override {
    Real sum = 0;
    for (const Part& axis : axes_)
      if (size > 0) sum += static_cast<double>(size / axis->size) * axis->log_determinant();
    return sum;
  }

  Matrix covariance() const override {
    Matrix result = identity(1);
    for (const Part& axis : axes_) result = kronecker(axis->covariance(), result);
    return result;
  }

 private:
  static bool weighted(const Part& axis) { return axis->is_weighted(); }

  // Calls visit(line), which may change it, for each line of the array along the axis.
  template <class Visit>
  void for_lines(std::size_t axis, Vector& x, Visit visit) const {
    Index stride = 1;
    for (std::size_t earlier = 0; earlier < axis; ++earlier) stride *= axes_[earlier]->size;
    const Index length = axes_[axis]->size;
    Vector line(length);
    for (Index slab = 0; slab < size; slab += stride * length) {
      for (Index first = slab; first < slab + stride; ++first) {
        poll_interrupt();
        for (Index k = 0; k < length; ++k) line[k] = x[first + k * stride];
        visit(line);
        for (Index k = 0; k < length; ++k) x[first + k * stride] = line[k];
      }
    }
  }

  void apply_along(std::size_t axis, Step step, Vector& x) const {
    for_lines(axis, x, [&](Vector& line) { axes_[axis]->apply(step, line); });
  }

  std::vector<Part> axes_;
};

}  // namespace

Real dot(const Vector& a, const Vector& b) {
  Real sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

void refuse_draw(const char* reason) {
  fail(ErrorKind::value, "cannot draw from a Gaussian whose %s", reason);
}

Real Structure::quadratic_form(Vector x) const {
  apply(Step::whiten, x);
  if (!is_weighted()) return dot(x, x);
  Vector weighted = x;
  apply(Step::weigh, weighted);
  return dot(x, weighted);
}

Vector Structure::variances() const {
  const Matrix all = covariance();
  Vector diagonal(size);
  for (Index i = 0; i < size; ++i) diagonal[i] = all(i, i);
  return diagonal;
}

Gaussian::Gaussian(Part structure) : structure_(std::move(structure)) {}

Gaussian Gaussian::separable(std::vector<Gaussian> axes) {
  std::vector<Part> parts;
  Index size = 1;
  for (Gaussian& axis : axes) {
    if (__builtin_mul_overflow(size, axis.size(), &size))
      fail(ErrorKind::overflow, "a separable density is too large");
    parts.push_back(std::move(axis.structure_));
  }
  return Gaussian(std::make_shared<Separable>(std::move(parts), size));
}

Gaussian Gaussian::scaled(const Real& scale) const {
  return Gaussian(std::make_shared<Scaled>(structure_, Vector{scale}));
}

Gaussian Gaussian::scaled(const Vector& scales) const {
  require_size(*structure_, scales, "scales");
  return Gaussian(std::make_shared<Scaled>(structure_, scales));
}

Index Gaussian::size() const { return structure_->size; }
Real Gaussian::log_determinant() const { return structure_->log_determinant(); }
Matrix Gaussian::covariance() const { return structure_->covariance(); }
Vector Gaussian::variances() const { return structure_->variances(); }

Real Gaussian::quadratic_form(const Vector& x) const {
  require_size(*structure_, x, "values");
  return structure_->quadratic_form(x);
}

Real Gaussian::log_density(const Vector& x) const {
  const Real form = quadratic_form(x);
  return 0.5 * (log_determinant() - static_cast<double>(size()) * std::log(2 * M_PI) - form);
}

Vector Gaussian::precision_times(const Vector& x) const {
  require_size(*structure_, x, "values");
  Vector result = x;
  for (const auto step :
       {Structure::Step::whiten, Structure::Step::weigh, Structure::Step::whiten_transposed})
    structure_->apply(step, result);
  return result;
}

Vector Gaussian::draw(const std::function<double()>& standard_normal) const {
  Vector result(size());
  for (Real& value : result) value = standard_normal();
  structure_->apply(Structure::Step::color, result);
  return result;
}

}  // namespace tmbpy::linalg
