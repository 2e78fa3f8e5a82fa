// The terms that likelihoods evaluate millions of times, each as one node of the tape.
//
// A block is first computed from the SIMD primitives. The few lanes in which that cancels are then done again
// by a careful formula on jets.
#include "ir/primitives.hpp"
#include "library/math/beta.hpp"
#include "library/math/formula.hpp"
#include "library/math/node.hpp"
#include "numeric/lanes/lanes.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

// Up to these the plain formulas are accurate to about 1e-12 and 1e-11.
constexpr double rising_limit = 256, beta_limit = 4096;

// The derivatives of a function of one argument, over a block.
class Derivatives {
 public:
  Derivatives(const Function& function, const double* x, int count, int order) {
    double* const rows[] = {rows_[0], rows_[1], rows_[2], rows_[3]};
    function.evaluate({count, order, 1, &x, rows});
  }
  const double* operator[](int order) const { return rows_[order]; }

 private:
  alignas(64) double rows_[max_order + 1][block_size];
};

// Calls visit(i) for the block's lanes and their padding, in a form that compilers vectorise.
template <class Visit>
void each_lane(const Block& block, Visit visit) {
  constexpr int step = most_lanes / 2;  // all that a narrow block has filled
  for (int first = 0; first < block.count; first += step)
    for (int i = first; i < first + step; ++i) visit(i);
}

template <const auto& formula, int Arity>
void redo_lane(const Block& block, int i) {
  const double* arguments[Arity];
  double* partials[max_partials] = {};
  for (int k = 0; k < Arity; ++k) arguments[k] = block.arguments[k] + i;
  for (int k = 0; k < partial_count(Arity, block.order); ++k) partials[k] = block.partials[k] + i;
  evaluate_formula<formula, Arity>({1, block.order, block.active, arguments, partials});
}

constexpr auto careful_rising = [](const auto& a, const auto& x) {
  return stirling_excess(1 / a, x) + x * log(a);
};

void evaluate_rising(const Block& block) {
  const double *a = block.arguments[0], *x = block.arguments[1];
  alignas(64) double end[block_size] = {};
  each_lane(block, [&](int i) { end[i] = a[i] + x[i]; });
  const Derivatives at_start(primitive::lgamma, a, block.count, block.order),
      at_end(primitive::lgamma, end, block.count, block.order);
  for (int order = 0; order <= block.order; ++order) {
    double* const* partials = block.partials + partial_number(2, order);
    each_lane(block, [&](int i) { partials[0][i] = at_end[order][i] - at_start[order][i]; });
    for (int by_x = 1; by_x <= order; ++by_x) std::copy_n(at_end[order], block.count, partials[by_x]);
  }
  for (int i = 0; i < block.count; ++i) {
    if (a[i] > rising_limit && end[i] >= stirling_start) redo_lane<careful_rising, 2>(block, i);
    if (x[i] == 0 && a[i] >= 0) block.partials[0][i] = 0;  // also where a is 0 or infinite
  }
}

constexpr auto careful_excess = [](const auto& log_a, const auto& x) {
  return stirling_excess(exp(-log_a), x);
};

// log Γ(a + x) - log Γ(a + 1) - (x - 1) log a, by log a.
void evaluate_excess(const Block& block) {
  const double *log_a = block.arguments[0], *x = block.arguments[1];
  const Derivatives size(primitive::exp, log_a, block.count, 0);
  const double* a = size[0];
  alignas(64) double start[block_size] = {}, end[block_size] = {};
  each_lane(block, [&](int i) { start[i] = a[i] + 1, end[i] = a[i] + x[i]; });
  const Derivatives at_start(primitive::lgamma, start, block.count, block.order),
      at_end(primitive::lgamma, end, block.count, block.order);
  const auto rise = [&](int order, int i) { return at_end[order][i] - at_start[order][i]; };
  const auto fill = [&](int by_a, int by_x, auto partial) {
    if (by_a + by_x > block.order || (by_x > 0 && (block.active & 2) == 0)) return;
    double* __restrict row = block.partials[partial_number(2, by_a, by_x)];
    each_lane(block, [&](int i) { row[i] = partial(i); });
  };
  fill(0, 0, [&](int i) { return rise(0, i) - (x[i] - 1) * log_a[i]; });
  fill(1, 0, [&](int i) { return a[i] * rise(1, i) - (x[i] - 1); });
  fill(2, 0, [&](int i) { return a[i] * (rise(1, i) + a[i] * rise(2, i)); });
  fill(3, 0, [&](int i) { return a[i] * (rise(1, i) + a[i] * (3 * rise(2, i) + a[i] * rise(3, i))); });
  fill(0, 1, [&](int i) { return at_end[1][i] - log_a[i]; });
  fill(1, 1, [&](int i) { return a[i] * at_end[2][i] - 1; });
  fill(2, 1, [&](int i) { return a[i] * (at_end[2][i] + a[i] * at_end[3][i]); });
  fill(0, 2, [&](int i) { return at_end[2][i]; });
  fill(1, 2, [&](int i) { return a[i] * at_end[3][i]; });
  fill(0, 3, [&](int i) { return at_end[3][i]; });
  for (int i = 0; i < block.count; ++i)
    if (a[i] > rising_limit) redo_lane<careful_excess, 2>(block, i);
}

constexpr auto careful_peak = [](const auto& a) {
  return is_shape(a.value()) ? gamma_peak(a) : a.value() == 0 ? -infinity : undefined;
};

// a log a - a - log Γ(a).
void evaluate_peak(const Block& block) {
  const double* a = block.arguments[0];
  const Derivatives log_a(primitive::log, a, block.count, std::max(block.order - 1, 0)),
      log_gamma(primitive::lgamma, a, block.count, block.order);
  each_lane(block, [&](int i) { block.partials[0][i] = a[i] * (log_a[0][i] - 1) - log_gamma[0][i]; });
  for (int order = 1; order <= block.order; ++order)
    each_lane(block, [&](int i) { block.partials[order][i] = log_a[order - 1][i] - log_gamma[order][i]; });
  for (int i = 0; i < block.count; ++i)
    if (a[i] <= 0 || a[i] > rising_limit) redo_lane<careful_peak, 1>(block, i);
}

constexpr auto careful_beta = [](const auto& a, const auto& b, const auto& x) {
  const auto log_x = log(x), log_rest = log1p(-x);
  return beta_kernel(log_x - log_rest, a, b) - log_x - log_rest;
};

// The partials that differentiate by x at least once.
void fill_beta_by_x(const Block& block, const Derivatives& log_x, const Derivatives& log_rest) {
  const double *a = block.arguments[0], *b = block.arguments[1];
  for (int k = 1; k <= block.order; ++k) {
    const double sign = k % 2 == 0 ? 1 : -1;
    for (int by_a = 0; k + by_a <= block.order; ++by_a) {
      for (int by_b = 0; k + by_a + by_b <= block.order; ++by_b) {
        double* row = block.partials[partial_number(3, by_a, by_b, k)];
        each_lane(block, [&](int i) {
          const double of_a = log_x[k][i], of_b = sign * log_rest[k][i];
          row[i] = by_a + by_b == 0  ? strong_multiply(a[i] - 1, of_a) + (b[i] - 1) * of_b
                   : by_a + by_b > 1 ? 0
                   : by_a == 1       ? of_a
                                     : of_b;
        });
      }
    }
  }
}

void evaluate_beta(const Block& block) {
  const int x_order = (block.active & 4) != 0 ? block.order : 0;
  const double *a = block.arguments[0], *b = block.arguments[1], *x = block.arguments[2];
  alignas(64) double total[block_size] = {}, minus_x[block_size] = {};
  each_lane(block, [&](int i) { total[i] = a[i] + b[i], minus_x[i] = -x[i]; });
  const Derivatives of_a(primitive::lgamma, a, block.count, block.order),
      of_b(primitive::lgamma, b, block.count, block.order),
      of_total(primitive::lgamma, total, block.count, block.order),
      log_x(primitive::log, x, block.count, x_order),
      log_rest(primitive::log1p, minus_x, block.count, x_order);
  if (x_order > 0) fill_beta_by_x(block, log_x, log_rest);

  each_lane(block, [&](int i) {
    block.partials[0][i] =
        of_total[0][i] - of_a[0][i] - of_b[0][i] + (a[i] - 1) * log_x[0][i] + (b[i] - 1) * log_rest[0][i];
  });
  for (int order = 1; order <= block.order; ++order) {
    double* by_a = block.partials[partial_number(3, order, 0)];
    double* by_b = block.partials[partial_number(3, 0, order)];
    each_lane(block, [&](int i) {
      by_a[i] = of_total[order][i] - of_a[order][i];
      by_b[i] = of_total[order][i] - of_b[order][i];
    });
    if (order == 1) each_lane(block, [&](int i) { by_a[i] += log_x[0][i], by_b[i] += log_rest[0][i]; });
    for (int k = 1; k < order; ++k)
      std::copy_n(of_total[order], block.count, block.partials[partial_number(3, k, order - k)]);
  }
  for (int i = 0; i < block.count; ++i)
    if (!(a[i] > 0 && b[i] > 0 && total[i] < beta_limit)) redo_lane<careful_beta, 3>(block, i);
}

constexpr Function square{"damped_square", 2, in_lanes<&LaneFunctions::damped_square>};
// It is linear in its last argument.
constexpr Function powers{"dnbinom", 3, in_lanes<&LaneFunctions::nbinom_powers>,
                          1u << partial_number(3, 0, 0, 2) | 1u << partial_number(3, 1, 0, 2) |
                              1u << partial_number(3, 0, 1, 2) | 1u << partial_number(3, 0, 0, 3)};
constexpr Function relative_exponential{"exprel", 1, in_lanes<&LaneFunctions::exprel>};
constexpr Function drop{"dgamma", 2, in_lanes<&LaneFunctions::gamma_drop>};
constexpr Function excess{"log_rising", 2, evaluate_excess};
constexpr Function peak{"gamma_peak", 1, evaluate_peak};
constexpr Function beta_density{"dbeta", 3, evaluate_beta};

}  // namespace

Real damped_square(const Real& x, const Real& r) { return apply(square, x, r); }

Real nbinom_powers(const Real& log_mean, const Real& log_size, const Real& x) {
  return apply(powers, log_mean, log_size, x);
}

Real exprel(const Real& x) { return apply(relative_exponential, x); }

Real log_gamma_peak(const Real& a) { return apply(peak, a); }

Real log_gamma_density(const Real& y, const Real& shape) {
  return apply(drop, y, shape) + log_gamma_peak(shape);
}

Real log_rising_excess_by_log(const Real& log_a, const Real& x) {
  return is_constant(x, 0) || is_constant(x, 1) ? Real(0) : apply(excess, log_a, x);
}

const Function log_rising_node{"log_rising", 2, evaluate_rising};

Real log_rising(const Real& a, const Real& x) {
  return is_constant(x, 0) ? Real(0) : apply(log_rising_node, a, x);
}

Real log_beta_density(const Real& x, const Real& a, const Real& b) { return apply(beta_density, a, b, x); }

}  // namespace tmbpy::stats
