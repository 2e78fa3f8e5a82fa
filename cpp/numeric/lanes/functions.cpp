// The functions that likelihoods spend their time in, each with three derivatives.
#include "numeric/lanes/vector.hpp"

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

constexpr double negligible = 1e-20;  // below this, log(1 + t) / t is 1 to the last digit

// p = invlogit(x) and q = 1 - p both come from e = exp(-|x|), so neither tail overflows or cancels.
TMBPY_INLINE Derivatives logistic(Vector x, Vector e) {
  const Vector large = 1 / (1 + e), small = e * large;
  const Vector p = x < 0 ? small : large, q = x < 0 ? large : small, slope = large * small;
  const Vector square = x * x;           // near 0, q - p = -tanh(x / 2) would cancel
  constexpr double series_reach = 1e-4;  // where three terms are exact
  const Vector difference =
      square < series_reach ? x * (square * (1. / 24 - square * (1. / 240)) - 0.5) : q - p;
  return {{p, slope, slope * difference, slope * (1 - 6 * slope)}};
}

TMBPY_INLINE Derivatives invlogit_formula(Vector x) { return logistic(x, exp(-abs(x))); }

TMBPY_INLINE Derivatives log1p_exp_formula(Vector x) {
  const Vector e = exp(-abs(x));
  const Derivatives p = logistic(x, e);
  return {{keep(x > 0, x) + log1p(e), p.d[0], p.d[1], p.d[2]}};
}

// The sums Σ wᵐ / (m + k + 1) for k = 1, 2, 3, given the one for k = 0, which is -log(1 - w) / w. Each is
// 1 / (k + 1) plus w times the next, and the recurrence is stable downwards where w is small.
struct LogSeries {
  TMBPY_INLINE LogSeries(Vector w, Vector zeroth) {
    static constexpr double series[] = {1. / 4,  1. / 5,  1. / 6,  1. / 7,  1. / 8,  1. / 9,
                                        1. / 10, 1. / 11, 1. / 12, 1. / 13, 1. / 14, 1. / 15,
                                        1. / 16, 1. / 17, 1. / 18, 1. / 19};
    constexpr double series_reach = 0.1;  // where sixteen terms are exact
    const Mask small = abs(w) < series_reach;
    const Vector r = 1 / w, low3 = polynomial(w, series), low2 = 1. / 3 + w * low3;
    first = small ? 0.5 + w * low2 : (zeroth - 1) * r;
    second = small ? low2 : (first - 0.5) * r;
    third = small ? low3 : (second - 1. / 3) * r;
  }
  Vector first, second, third;
};

// Stores the partial that differentiates X, Y and Z times by the arguments.
template <int Arity, int X, int Y, int Z = 0>
TMBPY_INLINE void put(const Block& block, int lane, Vector partial) {
  constexpr int number = partial_number(Arity, X, Y, Z);
  store(block.partials[number] + lane, partial);
}

// log(exp(x) + exp(y)). Its slopes are the two shares of the sum, and all else depends on x - y alone.
void logspace_add(const Block& block) {
  for (int i = 0; i < block.count; i += width) {
    const Vector x = load(block.arguments[0] + i), y = load(block.arguments[1] + i);
    const Vector gap = keep(x != y, x - y), e = exp(-abs(gap));  // also of two infinities
    put<2, 0, 0>(block, i, (x < y ? y : x) + log1p(e));
    if (block.order == 0) continue;
    const Derivatives share = logistic(gap, e);
    put<2, 1, 0>(block, i, share.d[0]), put<2, 0, 1>(block, i, logistic(-gap, e).d[0]);
    if (block.order == 1) continue;
    const Vector bend = share.d[1], skew = share.d[2];
    put<2, 2, 0>(block, i, bend), put<2, 1, 1>(block, i, -bend), put<2, 0, 2>(block, i, bend);
    if (block.order == 2) continue;
    put<2, 3, 0>(block, i, skew), put<2, 2, 1>(block, i, -skew);
    put<2, 1, 2>(block, i, skew), put<2, 0, 3>(block, i, -skew);
  }
}

// log(1 + t) / r, where t = r x².
void damped_square(const Block& block) {
  for (int i = 0; i < block.count; i += width) {
    const Vector x = load(block.arguments[0] + i), r = load(block.arguments[1] + i);
    const Vector square = x * x, t = x * r * x, df = 1 / r;
    Vector logarithm = log1p(t);
    if (any(t == infinity)) logarithm = t == infinity ? 2 * log(abs(x)) + log(r) : logarithm;
    put<2, 0, 0>(block, i, abs(t) > negligible ? logarithm * df : square);
    if (block.order == 0) continue;
    // u = 1 / (1 + t), and its products with x, x² and t, none of which overflows.
    const Mask large = t > 1;
    const Vector u = 1 / (1 + t), w = large ? 1 - u : t * u, v = large ? w * df : square * u;
    constexpr double huge = 1e200;  // beyond which u nears underflow
    const Vector k = any(t > huge) ? (t > huge ? v / x : x * u) : x * u;
    const LogSeries sums(w, (block.active & 2) != 0 ? logarithm / w : w);
    put<2, 1, 0>(block, i, 2 * k);
    put<2, 0, 1>(block, i, -v * v * sums.first);
    if (block.order == 1) continue;
    put<2, 2, 0>(block, i, 2 * u * (2 * u - 1));
    put<2, 1, 1>(block, i, -2 * k * v);
    put<2, 0, 2>(block, i, 2 * v * v * v * sums.second);
    if (block.order == 2) continue;
    const Vector bend = -2 * u * (4 * u - 1);
    put<2, 3, 0>(block, i, 2 * k * r * bend);
    put<2, 2, 1>(block, i, v * bend);
    put<2, 1, 2>(block, i, 4 * k * v * v);
    put<2, 0, 3>(block, i, -6 * (v * v) * (v * v) * sums.third);
  }
}

// x log(mean q) + size log q, where q = 1 - p = size / (mean + size), by log mean, log size and x.
void nbinom_powers(const Block& block) {
  const bool by_x = (block.active & 4) != 0;
  for (int i = 0; i < block.count; i += width) {
    const Vector log_mean = load(block.arguments[0] + i), log_size = load(block.arguments[1] + i);
    const Vector x = load(block.arguments[2] + i), z = log_mean - log_size;
    const Vector e = exp(-abs(z)), large = 1 / (1 + e), small = e * large, log1p_e = log1p(e);
    const Vector p = z < 0 ? small : large, q = z < 0 ? large : small, lesser = z < 0 ? log_mean : log_size;
    const Vector size_p = exp(lesser) * large, per_count = lesser - log1p_e;
    const Vector zeroth = p < negligible ? all(1) : (keep(z > 0, z) + log1p_e) / p;
    put<3, 0, 0>(block, i, keep(x != 0, x * per_count) - size_p * zeroth);
    if (block.order == 0) continue;
    // Each derivative by the size has the factor p, with which it vanishes in the Poisson limit.
    const Vector by_size = p * (x - size_p * LogSeries(p, zeroth).first), slope = x * q - size_p;
    put<3, 1, 0>(block, i, slope);
    put<3, 0, 1>(block, i, by_size);
    if (by_x) put<3, 0, 0, 1>(block, i, per_count);
    if (block.order == 1) continue;
    const Vector bend = -q * (x * p + size_p), mixed = p * slope;
    put<3, 2, 0>(block, i, bend);
    put<3, 1, 1>(block, i, mixed);
    put<3, 0, 2>(block, i, by_size - x * p - mixed);
    if (by_x) put<3, 1, 0, 1>(block, i, q), put<3, 0, 1, 1>(block, i, p);
    if (block.order == 2) continue;
    const Vector pq = p * q, skew = x * pq * (q - p), rest = size_p * p;
    put<3, 3, 0>(block, i, bend * (q - p));
    put<3, 2, 1>(block, i, skew - 2 * rest * q);
    put<3, 1, 2>(block, i, rest * (q - p) - skew);
    put<3, 0, 3>(block, i, by_size - x * p + 2 * rest * p + skew);
    if (by_x) put<3, 2, 0, 1>(block, i, -pq), put<3, 1, 1, 1>(block, i, pq), put<3, 0, 2, 1>(block, i, -pq);
  }
}

// a log(y / a) - (y - a), by y and a.
void gamma_drop(const Block& block) {
  for (int i = 0; i < block.count; i += width) {
    const Vector y = load(block.arguments[0] + i), a = load(block.arguments[1] + i);
    // Near the peak one rounded ratio must serve in both terms, for then its error cancels.
    const Vector ratio = y / a, gain = log(ratio);
    const Mask has_no_shape = (ratio == infinity) & (y > 0) & (y < infinity);
    put<2, 0, 0>(block, i, has_no_shape ? -y : a * (gain - (ratio - 1)));
    if (block.order == 0) continue;
    const Vector by_y = 1 / y, by_a = 1 / a, share = a * by_y;
    put<2, 1, 0>(block, i, (a - y) * by_y);
    put<2, 0, 1>(block, i, gain);
    if (block.order == 1) continue;
    put<2, 2, 0>(block, i, -share * by_y);
    put<2, 1, 1>(block, i, by_y);
    put<2, 0, 2>(block, i, -by_a);
    if (block.order == 2) continue;
    put<2, 3, 0>(block, i, 2 * share * by_y * by_y);
    put<2, 2, 1>(block, i, -by_y * by_y);
    put<2, 1, 2>(block, i, Vector{});
    put<2, 0, 3>(block, i, by_a * by_a);
  }
}

// (exp(x) - 1) / x, whose derivative k is the integral of uᵏ exp(x u) over (0, 1). By parts each follows from
// its neighbour, which is stable downwards where x is small.
struct ExprelSeries {
  double third[18] = {};
  constexpr ExprelSeries() {
    double factorial = 1;
    for (int m = 0; m < 18; factorial *= ++m) third[m] = 1 / (factorial * (m + 4));
  }
};

TMBPY_INLINE Derivatives exprel_formula(Vector x) {
  static constexpr ExprelSeries series;
  const Vector e = exp(x), r = 1 / x;
  const Vector low3 = polynomial(x, series.third), low2 = (e - x * low3) * (1. / 3),
               low1 = (e - x * low2) * 0.5;
  const Vector high0 = (e - 1) * r, high1 = (e - high0) * r, high2 = (e - 2 * high1) * r;
  const Mask small = abs(x) < 1;
  return {{small           ? e - x * low1
           : x == infinity ? x
                           : high0,
           small ? low1 : high1, small ? low2 : high2, small ? low3 : (e - 3 * high2) * r}};
}

// Stirling's series and its derivatives for z ≥ 8.
struct StirlingSeries {
  double c[max_order + 1][10] = {};
  constexpr StirlingSeries() {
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
                                 logspace_add,
                                 lgamma,
                                 select,
                                 compare<is_less>,
                                 compare<is_less_equal>,
                                 compare<is_equal>,
                                 damped_square,
                                 nbinom_powers,
                                 gamma_drop,
                                 evaluate<exprel_formula>};

}  // namespace tmbpy::TMBPY_LANES
