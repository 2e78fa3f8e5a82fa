// The functions that likelihoods spend their time in, each with three derivatives.
#include "lanes/lanes.hpp"
#include "lanes/vector.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

struct Derivatives {
  Vector d[max_order + 1];
};

// The compiler drops the work for the orders that are not stored.
template <Derivatives (*Formula)(Vector), int Order>
void fill(const Block& block) {
  const double* x = block.arguments[0];
  for (int i = 0, count = block.count; i < count; i += width) {
    const Derivatives y = Formula(load(x + i));
#pragma GCC unroll 4
    for (int k = 0; k <= Order; ++k) store(block.partials[k] + i, y.d[k]);
  }
}

template <Derivatives (*Formula)(Vector)>
void evaluate(const Block& block) {
  static constexpr LaneFunctions::Evaluate by_order[] = {fill<Formula, 0>, fill<Formula, 1>, fill<Formula, 2>,
                                                         fill<Formula, 3>};
  by_order[block.order](block);
}

TMBPY_INLINE Derivatives exp_formula(Vector x) {
  const Vector y = exp(x);
  return {{y, y, y, y}};
}

TMBPY_INLINE Derivatives logarithm(Vector value, Vector of) {
  const Vector r = 1 / of;
  return {{value, r, -r * r, 2 * r * r * r}};
}

TMBPY_INLINE Derivatives log_formula(Vector x) { return logarithm(log(x), x); }
TMBPY_INLINE Derivatives log1p_formula(Vector x) { return logarithm(log1p(x), 1 + x); }

// p = invlogit(x) and q = 1 - p both come from e = exp(-|x|), so neither tail overflows or cancels.
TMBPY_INLINE Derivatives logistic(Vector x, Vector e) {
  const Vector large = 1 / (1 + e), small = e * large;
  const Vector p = x < 0 ? small : large, q = x < 0 ? large : small, slope = large * small;
  const Vector square = x * x;  // near 0, q - p = -tanh(x / 2) would cancel
  const Vector difference = square < 1e-4 ? x * (square * (1. / 24 - square * (1. / 240)) - 0.5) : q - p;
  return {{p, slope, slope * difference, slope * (1 - 6 * slope)}};
}

TMBPY_INLINE Derivatives invlogit_formula(Vector x) { return logistic(x, exp(-abs(x))); }

TMBPY_INLINE Derivatives log1p_exp_formula(Vector x) {
  const Vector e = exp(-abs(x));
  const Derivatives p = logistic(x, e);
  return {{keep(x > 0, x) + log1p(e), p.d[0], p.d[1], p.d[2]}};
}

// Stirling's series and its derivatives for z ≥ 8, in the Bernoulli numbers B₂ … B₂₀.
struct StirlingSeries {
  double c[max_order + 1][10] = {};
  constexpr StirlingSeries() {
    constexpr double bernoulli[] = {1. / 6,       -1. / 30, 1. / 42,      -1. / 30,     5. / 66,
                                    -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798, -174611. / 330};
    for (int k = 0; k < 10; ++k) {
      const double n = 2 * k + 2, b = bernoulli[k];
      c[0][k] = b / (n * (n - 1));
      c[1][k] = b / n;
      c[2][k] = b;
      c[3][k] = b * (n + 1);
    }
  }
};

TMBPY_INLINE Derivatives stirling(Vector z) {
  static constexpr StirlingSeries series;
  const Vector log_z = log_of_normal(z), r = 1 / z, r2 = r * r;
  return {{(z - 0.5) * (log_z - 1) + multiply_add(r, polynomial(r2, series.c[0]), all(0.41893853320467274)),
           log_z - r * multiply_add(r, polynomial(r2, series.c[1]), all(0.5)),
           multiply_add(r2, multiply_add(r, polynomial(r2, series.c[2]), all(0.5)), r),
           -r2 * (1 + multiply_add(r2, polynomial(r2, series.c[3]), r))}};
}

// Below 8, Γ(x) = Γ(x + 8) / Π (x + k). The eight factors pair up as q = x (x + 7) + {0, 6, 10, 12}, each
// with derivative w = 2x + 7, so one logarithm and one division serve the product and all its derivatives.
TMBPY_INLINE Derivatives lgamma_formula(Vector x) {
  const Mask small = x < 8;
  Derivatives y = stirling(x + keep(small, all(8)));
  if (!any(small)) return y;
  const Vector q0 = x * (x + 7), q1 = q0 + 6, q2 = q0 + 10, q3 = q0 + 12, w = 2 * x + 7;
  const Vector low = q0 * q1, high = q2 * q3, product = low * high, inverse = 1 / product;
  const Vector a = q1 * (high * inverse), b = q0 * (high * inverse);
  const Vector c = q3 * (low * inverse), d = q2 * (low * inverse);
  const Vector s1 = (a + b) + (c + d), s2 = (a * a + b * b) + (c * c + d * d);
  const Vector s3 = (a * a * a + b * b * b) + (c * c * c + d * d * d);
  y.d[0] -= keep(small, log_of_normal(product));
  y.d[1] -= keep(small, w * s1);
  y.d[2] += keep(small, w * w * s2 - 2 * s1);
  y.d[3] -= keep(small, w * (2 * w * w * s3 - 6 * s2));
  return y;
}

constexpr double least_regular = 1e-90;

// Negative and tiny arguments, by Γ(x) Γ(1 - x) = π / sin πx.
void reflect_lgamma(double x, const Block& block, int i) {
  constexpr double pi = 3.141592653589793;
  const Derivatives mirror = lgamma_formula(all(1 - x));
  const double angle = pi * (x - __builtin_rint(x)), cotangent = pi / __builtin_tan(angle);
  const double cosecant = pi / __builtin_fabs(__builtin_sin(angle));
  const double y[] = {x == __builtin_rint(x) ? infinity : __builtin_log(cosecant) - mirror.d[0][0],
                      mirror.d[1][0] - cotangent, cosecant * cosecant - mirror.d[2][0],
                      mirror.d[3][0] - 2 * cosecant * cosecant * cotangent};
  for (int k = 0; k <= block.order; ++k) block.partials[k][i] = y[k];
  if (x != 0 && __builtin_fabs(x) < least_regular) block.partials[0][i] = -__builtin_log(__builtin_fabs(x));
}

void lgamma(const Block& block) {
  evaluate<lgamma_formula>(block);
  const double* x = block.arguments[0];
  Mask irregular{};
  for (int i = 0; i < block.count; i += width) irregular |= load(x + i) < least_regular;
  if (!any(irregular)) return;
  for (int i = 0; i < block.count; ++i) {
    if (x[i] < least_regular) reflect_lgamma(x[i], block, i);
  }
}

// Partials that a Function declares to be zero are never read, so these leave them alone.
void select(const Block& block) {
  for (int i = 0; i < block.count; i += width) {
    const Mask taken = load(block.arguments[0] + i) != 0;
    store(block.partials[0] + i, taken ? load(block.arguments[1] + i) : load(block.arguments[2] + i));
    if (block.order == 0) continue;
    store(block.partials[2] + i, keep(taken, all(1)));
    store(block.partials[3] + i, keep(~taken, all(1)));
  }
}

TMBPY_INLINE Mask is_less(Vector a, Vector b) { return a < b; }
TMBPY_INLINE Mask is_less_equal(Vector a, Vector b) { return a <= b; }
TMBPY_INLINE Mask is_equal(Vector a, Vector b) { return a == b; }

template <Mask (*Holds)(Vector, Vector)>
void compare(const Block& block) {
  for (int i = 0; i < block.count; i += width) {
    store(block.partials[0] + i,
          keep(Holds(load(block.arguments[0] + i), load(block.arguments[1] + i)), all(1)));
  }
}

}  // namespace

const LaneFunctions functions = {evaluate<exp_formula>,
                                 evaluate<log_formula>,
                                 evaluate<log1p_formula>,
                                 evaluate<invlogit_formula>,
                                 evaluate<log1p_exp_formula>,
                                 lgamma,
                                 select,
                                 compare<is_less>,
                                 compare<is_less_equal>,
                                 compare<is_equal>};

}  // namespace tmbpy::TMBPY_LANES
