#include "library/operations/spectrum.hpp"

#include <cmath>

namespace tmbpy::operations {
namespace {

constexpr double clear_gap = 1e-7;

class Ones final : public Opaque {
  void value(const Operands& x, Result* y) const override { y[0].matrix.assign(x[0].rows, 1, 1); }
};

template <int sign>
class Division final : public Operation {
  void value(const Operands& x, Result* y) const override {
    const Array& b = x[1];
    const double least = resolution * std::max(std::abs(b.values.front()), std::abs(b.values.back()));
    Array& r = y[0].matrix = x[0];
    for (Index j = 0; j < r.columns; ++j) {
      for (Index i = 0; i < r.rows; ++i) {
        const double divisor = sign == 0 ? b(j, j) : b(j, j) + sign * b(i, i);
        r(i, j) = std::abs(divisor) <= least ? 0 : r(i, j) / divisor;
      }
    }
  }

  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    const Expression g = call<Division>({w[0], x[1]})[0], right = -transposed(y[0]) * g;
    return {g, sign == 0 ? right : right - sign * g * transposed(y[0])};
  }
};

}  // namespace

Repeats::Repeats(const Array& values) : firsts(values.rows), sizes(values.rows) {
  const double scale = values.largest_entry();
  for (Index i = 0; i < values.rows; ++i) {
    bool is_crowded = false;
    for (Index j = values.rows; j-- > 0;) {
      double gap = 0;
      for (Index part = 0; part < values.columns; ++part) gap += std::abs(values(i, part) - values(j, part));
      if (gap <= resolution * scale) {
        firsts[i] = j, ++sizes[i];
      } else {
        is_crowded |= !(gap > clear_gap * scale);
      }
    }
    if (is_crowded) firsts[i] = i, sizes[i] = 1;
    count += firsts[i] != i;
  }
}

void set_spectrum(Array values, bool are_singular, double lasting, Result* y) {
  constexpr double distance = 0x1p-20;  // balances the change of a value against the rounding of a derivative
  const Index n = values.rows;
  const double scale = values.largest_entry(), least = resolution * scale;
  const Repeats repeats(values);
  const Index rank = n - repeats.sizes.back();
  const bool is_deficient =
      are_singular && values(n - 1, 0) <= least && (rank == 0 || values(rank - 1, 0) > clear_gap * scale);
  const double found = y[Spectrum::found].matrix.assign(1, 1, repeats.count + is_deficient)(0, 0);
  Array& health = y[Spectrum::health].matrix.assign(n, 1, 1);
  for (Index i = 0; i < n && found > lasting; ++i) {
    if (repeats.sizes[i] == 1 && !(is_deficient && i >= rank)) continue;
    health(i, 0) = NAN;
    const double rising = (i - repeats.firsts[i] + 0.5) / repeats.sizes[i], size = std::abs(values(i, 0));
    const double place = are_singular ? 1 - rising : rising;
    if (size > least) values(i, 0) += distance * size * (place - 0.5);
    if (size <= least && repeats.sizes[i] > 1) values(i, 0) += distance * (scale > 0 ? scale : 1) * place;
  }
  Array &blocks = y[Spectrum::blocks].matrix.assign(n, n), &same = y[Spectrum::same].matrix.assign(n, n),
        &means = y[Spectrum::means].matrix.assign(n, n);
  for (Index i = 0; i < n; ++i) {
    blocks(i, i) = values(i, 0);
    // Only true repeats share their mean, and a singular value that stays 0 has no slope.
    const bool is_repeat = repeats.sizes[i] > 1 && found <= lasting;
    const double share = is_deficient && i >= rank && found <= lasting ? 0
                         : is_repeat                                   ? 1.0 / repeats.sizes[i]
                                                                       : 1;
    for (Index j = 0; j < n; ++j) {
      same(i, j) = !(std::abs(values(i, 0) - values(j, 0)) > least);
      if (i == j || (is_repeat && repeats.firsts[i] == repeats.firsts[j])) means(i, j) = share;
    }
  }
}

Expression values_of(const Expressions& y) {
  const Expression blocks = y[Spectrum::blocks];
  return y[Spectrum::means] * (entrywise(blocks, identity_like(blocks)) * call<Ones>({blocks})[0]);
}

Expression healthy(Expression vectors, const Expressions& y) {
  return entrywise(vectors, call<Ones>({vectors})[0] * transposed(y[Spectrum::health]));
}

Expression divide_by_blocks(Expression r, Expression b, int sign) {
  return (sign < 0 ? call<Division<-1>> : sign > 0 ? call<Division<1>> : call<Division<0>>)({r, b})[0];
}

}  // namespace tmbpy::operations
