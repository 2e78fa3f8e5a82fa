// The gamma-function terms that likelihoods evaluate millions of times, each as one node of the tape.
//
// A block is first computed from the SIMD primitives. The few lanes in which that cancels are then done again
// by a careful formula on jets.
#include "graph/primitives.hpp"
#include "math/formula.hpp"
#include "math/node.hpp"
#include "math/stirling.hpp"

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
  alignas(32) double rows_[max_order + 1][block_size];
};

// Calls visit(i) for the block's lanes and their padding, in a form that compilers vectorise.
template <class Visit>
void each_lane(const Block& block, Visit visit) {
  for (int first = 0; first < block.count; first += 4)
    for (int i = first; i < first + 4; ++i) visit(i);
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
  alignas(32) double end[block_size] = {};
  each_lane(block, [&](int i) { end[i] = a[i] + x[i]; });
  const Derivatives at_start(primitive::lgamma, a, block.count, block.order),
      at_end(primitive::lgamma, end, block.count, block.order);
  for (int order = 0; order <= block.order; ++order) {
    double* const* partials = block.partials + partial_number(2, order);
    each_lane(block, [&](int i) { partials[0][i] = at_end[order][i] - at_start[order][i]; });
    for (int by_x = 1; by_x <= order; ++by_x) std::copy_n(at_end[order], block.count, partials[by_x]);
  }
  for (int i = 0; i < block.count; ++i)
    if (a[i] > rising_limit) redo_lane<careful_rising, 2>(block, i);
}

constexpr auto careful_beta = [](const auto& a, const auto& b, const auto& x) {
  if (!is_shape(a.value()) || !is_shape(b.value())) return a * undefined;
  const auto log_x = log(x), log_rest = log1p(-x);
  return beta_kernel(Odds(log_x - log_rest), a, b) - log_x - log_rest;
};

void evaluate_beta(const Block& block) {
  if (block.order > 0 && (block.active & 4) != 0) return evaluate_formula<careful_beta, 3>(block);
  const double *a = block.arguments[0], *b = block.arguments[1], *x = block.arguments[2];
  alignas(32) double total[block_size] = {}, minus_x[block_size] = {};
  each_lane(block, [&](int i) { total[i] = a[i] + b[i], minus_x[i] = -x[i]; });
  const Derivatives of_a(primitive::lgamma, a, block.count, block.order),
      of_b(primitive::lgamma, b, block.count, block.order),
      of_total(primitive::lgamma, total, block.count, block.order), log_x(primitive::log, x, block.count, 0),
      log_rest(primitive::log1p, minus_x, block.count, 0);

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

constexpr Function rising{"log_rising", 2, evaluate_rising};
constexpr Function beta_density{"dbeta", 3, evaluate_beta};

}  // namespace

Real log_rising(const Real& a, const Real& x) { return is_constant(x, 0) ? Real(0) : apply(rising, a, x); }

Real log_beta_density(const Real& x, const Real& a, const Real& b) { return apply(beta_density, a, b, x); }

}  // namespace tmbpy::stats
