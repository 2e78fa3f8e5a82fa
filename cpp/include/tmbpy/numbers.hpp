// The numbers on which a sweep runs. A sweep computes values forwards and their gradient in reverse, and the
// order of its numbers decides what else it learns:
//
//     order   each number has                           the gradient then has
//     0       a value
//     1       a derivative along s                      H s
//     2       those along s and w, and one along both   the derivative of wᵀ H s
//
// Each SIMD lane has its own directions. Compiled bodies and the runtime's loops both compute with these, so
// they agree to the last bit. All is private to a file, since files differ in their instruction sets.
#pragma once

#include "tmbpy/body.hpp"

#define TMBPY_ALWAYS inline __attribute__((always_inline))

namespace tmbpy {
namespace {

#ifdef __AVX2__
constexpr int direction_count = 4;
#else
constexpr int direction_count = 2;
#endif

typedef double Directions __attribute__((vector_size(8 * direction_count)));

TMBPY_ALWAYS bool are_finite(double x) { return x - x == 0; }
TMBPY_ALWAYS bool are_finite(Directions x) {
  return are_finite(direction_count == 2 ? x[0] + x[1]
                                         : (x[0] + x[1]) + (x[direction_count - 2] + x[direction_count - 1]));
}

TMBPY_ALWAYS double root_of(double x) { return __builtin_sqrt(x); }
TMBPY_ALWAYS Directions root_of(Directions x) {
#pragma GCC unroll 4
  for (int lane = 0; lane < direction_count; ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
}

TMBPY_ALWAYS double size_of(double x) { return __builtin_fabs(x); }
TMBPY_ALWAYS Directions size_of(Directions x) { return x < 0 ? -x : x; }

// a b + c, rounded once where x86 can. Only derivatives use it, so values are rounded as the model has them.
#ifdef __FMA__
TMBPY_ALWAYS double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
#if __has_builtin(__builtin_elementwise_fma)
TMBPY_ALWAYS Directions fused(Directions a, Directions b, Directions c) {
  return __builtin_elementwise_fma(a, b, c);
}
#else
TMBPY_ALWAYS Directions fused(Directions a, Directions b, Directions c) {
  return __builtin_ia32_vfmaddpd256(a, b, c);
}
#endif
#else
template <class Value>
TMBPY_ALWAYS Value fused(Value a, Value b, Value c) {
  return a * b + c;
}
#endif

// Stands for the derivatives that an order leaves out.
struct Nothing {};
TMBPY_ALWAYS Nothing operator+(Nothing, Nothing) { return {}; }
TMBPY_ALWAYS Nothing operator-(Nothing, Nothing) { return {}; }
TMBPY_ALWAYS Nothing operator-(Nothing) { return {}; }

template <bool IsPresent>
struct Derivative {
  using Type = Directions;
  using Beside = Directions;
  static TMBPY_ALWAYS Type zero() {
    return -Directions{};
  }  // adding -0 changes nothing, so compilers drop it
  static TMBPY_ALWAYS Type load(const double* lanes, unsigned long place) {
    Type x;
    __builtin_memcpy(&x, lanes + place, sizeof x);
    return x;
  }
  static TMBPY_ALWAYS void store(double* lanes, unsigned long place, Type x) {
    __builtin_memcpy(lanes + place, &x, sizeof x);
  }
};

template <>
struct Derivative<false> {
  using Type = Nothing;
  using Beside = double;
  static TMBPY_ALWAYS Type zero() { return {}; }
  static TMBPY_ALWAYS Type load(const double*, unsigned long) { return {}; }
  static TMBPY_ALWAYS void store(double*, unsigned long, Type) {}
};

// If it is `Careful`, 0 times anything is 0 in derivatives, so that a branch not taken cannot leak a NaN.
template <int Order, bool Careful, class Value = double>
struct Number {
  static constexpr int order = Order;
  using First = Derivative<(Order > 0)>;
  using Second = Derivative<(Order > 1)>;

  Value value;
  typename First::Type s;
  typename Second::Type w, sw;

  static TMBPY_ALWAYS Number constant(double x) {
    return {x - Value{}, First::zero(), Second::zero(), Second::zero()};
  }

  // Above order 0, the plain values are known already and only the lanes are stored.
  static TMBPY_ALWAYS Number load(const double* plain, const double* lanes, unsigned long stride, Slot slot) {
    return {plain[slot] - Value{}, First::load(lanes, slot * stride),
            Second::load(lanes, slot * stride + direction_count),
            Second::load(lanes, slot * stride + 2 * direction_count)};
  }
  TMBPY_ALWAYS void store(double* plain, double* lanes, unsigned long stride, Slot slot) const {
    if constexpr (Order == 0) plain[slot] = value;
    First::store(lanes, slot * stride, s);
    Second::store(lanes, slot * stride + direction_count, w);
    Second::store(lanes, slot * stride + 2 * direction_count, sw);
  }
  static TMBPY_ALWAYS Number value_at(const Storage& at, Slot slot) {
    return load(at.values, at.value_lanes, at.stride, slot);
  }
  static TMBPY_ALWAYS Number adjoint_at(const Storage& at, Slot slot) {
    return load(at.adjoints, at.adjoint_lanes, at.stride, slot);
  }
  TMBPY_ALWAYS void set_value(const Storage& at, Slot slot) const {
    store(at.values, at.value_lanes, at.stride, slot);
  }
  TMBPY_ALWAYS void set_adjoint(const Storage& at, Slot slot) const {
    store(at.adjoints, at.adjoint_lanes, at.stride, slot);
  }
  TMBPY_ALWAYS void add_to_adjoint(const Storage& at, Slot slot) const {
    (adjoint_at(at, slot) + *this).set_adjoint(at, slot);
  }

  // The highest derivative takes in every product that the others do.
  TMBPY_ALWAYS bool is_finite() const {
    if constexpr (Order == 0) return are_finite(value);
    if constexpr (Order == 1) return are_finite(s);
    if constexpr (Order == 2) return are_finite(sw);
  }

  static TMBPY_ALWAYS double times(double a, double b) {
    const double product = a * b;
    return Careful && __builtin_expect(product != product, false) && (a == 0 || b == 0) ? 0 : product;
  }
  static TMBPY_ALWAYS Directions times(Directions a, Directions b) {
    return Careful ? (Directions)((a != 0) & (b != 0) & (decltype(a != 0))(a * b)) : a * b;
  }
  static TMBPY_ALWAYS Directions times(double a, Directions b) { return times(a - Directions{}, b); }
  template <class Any>
  static TMBPY_ALWAYS Nothing times(Any, Nothing) {
    return {};
  }

  static TMBPY_ALWAYS double plus_times(double sum, double a, double b) {
    const double y = fused(a, b, sum);
    return Careful && __builtin_expect(y != y, false) && (a == 0 || b == 0) ? sum : y;
  }
  static TMBPY_ALWAYS Directions plus_times(Directions sum, Directions a, Directions b) {
    return Careful ? (((a != 0) & (b != 0)) ? fused(a, b, sum) : sum) : fused(a, b, sum);
  }
  static TMBPY_ALWAYS Directions plus_times(Directions sum, double a, Directions b) {
    return plus_times(sum, a - Directions{}, b);
  }
  template <class Any>
  static TMBPY_ALWAYS Nothing plus_times(Nothing, Any, Nothing) {
    return {};
  }
  // Adds what the derivative of a b along both directions has from their first derivatives.
  static TMBPY_ALWAYS auto plus_crossed(typename Second::Type sum, const Number& a, const Number& b) {
    return plus_times(plus_times(sum, a.s, b.w), b.s, a.w);
  }

  friend TMBPY_ALWAYS Number operator+(const Number& a, const Number& b) {
    return {a.value + b.value, a.s + b.s, a.w + b.w, a.sw + b.sw};
  }
  friend TMBPY_ALWAYS Number operator-(const Number& a, const Number& b) {
    return {a.value - b.value, a.s - b.s, a.w - b.w, a.sw - b.sw};
  }
  TMBPY_ALWAYS Number operator-() const { return {-value, -s, -w, -sw}; }
  friend TMBPY_ALWAYS Number operator*(const Number& a, const Number& b) {
    return {a.value * b.value, plus_times(times(a.value, b.s), b.value, a.s),
            plus_times(times(a.value, b.w), b.value, a.w),
            plus_crossed(plus_times(times(a.value, b.sw), b.value, a.sw), a, b)};
  }
  friend TMBPY_ALWAYS Number operator/(const Number& a, const Number& b) {
    const Value value = a.value / b.value, reciprocal = 1 / b.value;
    Number y{value, times(reciprocal, plus_times(a.s, -value, b.s)),
             times(reciprocal, plus_times(a.w, -value, b.w)), Second::zero()};
    y.sw = times(reciprocal, plus_crossed(plus_times(a.sw, -value, b.sw), -y, b));
    return y;
  }

  TMBPY_ALWAYS Number root() const {
    const Value y = root_of(value), slope = 0.5 / y;
    const auto y_s = times(slope, s);
    const auto y_w = times(slope, w);
    return {y, y_s, y_w, times(slope, sw - times(y_s, y_w) - times(y_s, y_w))};
  }
  // A function of this, from its value and its first two derivatives.
  TMBPY_ALWAYS Number through(Value y, Value slope, Value bend) const {
    return {y, times(slope, s), times(slope, w), plus_times(times(slope, sw), bend, times(s, w))};
  }
  // With this as the mask.
  TMBPY_ALWAYS Number choose(const Number& a, const Number& b) const {
    Number y{value != 0 ? a.value : b.value, {}, {}, {}};
    if constexpr (Order > 0) y.s = value != 0 ? a.s : b.s;
    if constexpr (Order > 1) y.w = value != 0 ? a.w : b.w, y.sw = value != 0 ? a.sw : b.sw;
    return y;
  }

  TMBPY_ALWAYS Number scaled(Value factor, Value new_value) const {
    return {new_value, times(factor, s), times(factor, w), times(factor, sw)};
  }
  // These multiply an adjoint, whose value is a derivative too.
  TMBPY_ALWAYS Number weigh(const Number& factor) const {
    Number product = *this * factor;
    product.value = times(value, factor.value);
    return product;
  }
  TMBPY_ALWAYS Number plus(const Number& by, Value factor) const {
    return {plus_times(value, factor, by.value), plus_times(s, factor, by.s), plus_times(w, factor, by.w),
            plus_times(sw, factor, by.sw)};
  }
  TMBPY_ALWAYS Number plus(const Number& by, const Number& factor) const {
    const Number y = plus(by, factor.value);
    return {y.value, plus_times(y.s, by.value, factor.s), plus_times(y.w, by.value, factor.w),
            plus_crossed(plus_times(y.sw, by.value, factor.sw), by, factor)};
  }
};

template <Step Kind, class N>
TMBPY_ALWAYS N take_step(const N& a, const N& b, const N& c) {
  if constexpr (Kind == Step::add) return a + b;
  if constexpr (Kind == Step::subtract) return a - b;
  if constexpr (Kind == Step::multiply) return a * b;
  if constexpr (Kind == Step::divide) return a / b;
  if constexpr (Kind == Step::scale) return a.scaled(b.value, a.value * b.value);
  if constexpr (Kind == Step::shrink) return a.scaled(1 / b.value, a.value / b.value);
  if constexpr (Kind == Step::root) return a.root();
  if constexpr (Kind == Step::choose) return c.choose(a, b);
  if constexpr (Kind == Step::outweigh) {
    N mask = N::constant(0);
    mask.value = size_of(a.value) > size_of(b.value) ? N::constant(1).value : mask.value;
    return mask;
  }
}

// For y = step(a, b, c), passes the adjoint of y on to those of a and b.
template <Step Kind, class N>
TMBPY_ALWAYS void pull_back(const N& a, const N& b, const N& c, const N& y, const N& by_y, N& by_a, N& by_b) {
  if constexpr (Kind == Step::add || Kind == Step::subtract) {
    by_a = by_a + by_y;
    by_b = take_step<Kind>(by_b, by_y, c);
  } else if constexpr (Kind == Step::multiply) {
    by_a = by_a.plus(by_y, b);
    by_b = by_b.plus(by_y, a);
  } else if constexpr (Kind == Step::divide) {
    const N ratio = by_y.weigh(N::constant(1) / b);
    by_a = by_a + ratio;
    by_b = by_b.plus(-ratio, y);
  } else if constexpr (Kind == Step::root) {
    by_a = by_a.plus(by_y, N::constant(0.5) / y);
  } else if constexpr (Kind == Step::choose) {
    by_a = by_a + c.choose(by_y, N::constant(-0.0));
    by_b = by_b + c.choose(N::constant(-0.0), by_y);
  } else if constexpr (Kind != Step::outweigh) {
    by_a = by_a.plus(by_y, Kind == Step::scale ? b.value : 1 / b.value);
  }
}

// Only a forward pass at order 0 evaluates a body's calls. Those of `count` repeats lie `stride` slots apart.
__attribute__((noinline, unused)) void evaluate_call(const Storage& at, int number, Directions x, int count,
                                                     Slot slot, Slot stride) {
  double arguments[most_lanes], y[max_order + 1][most_lanes];
  for (int lane = 0; lane < most_lanes; lane += direction_count) Derivative<true>::store(arguments, lane, x);
  const double* const argument_rows[] = {arguments};
  double* const rows[] = {y[0], y[1], y[2], y[3]};
  const Function* const function = at.functions[number];
  function->evaluate({count, at.order, 1, argument_rows, rows, function});
  for (int lane = 0; lane < count; ++lane, slot += stride) {
    at.values[slot] = y[0][lane];
#pragma GCC unroll 3
    for (int k = 0; k < max_order; ++k)
      at.derivatives[slot * 1ull * max_order + k] = k < at.order ? y[k + 1][lane] : 0;
  }
}

// Where a body finds the numbers of one repeat.
template <int Order, bool Careful = false>
struct Alone {
  // Beside derivatives a value fills its lanes too, which saves spreading it at each use.
  using N = Number<Order, Careful, typename Derivative<(Order > 0)>::Beside>;

  TMBPY_ALWAYS N input(int k) const { return N::value_at(at, inputs[k]); }
  TMBPY_ALWAYS N constant(int k) const { return N::constant(constants[k]); }
  TMBPY_ALWAYS void set_output(int k, const N& y) const { y.set_value(at, first_output + k); }
  TMBPY_ALWAYS N output_adjoint(int k) const { return N::adjoint_at(at, first_output + k); }
  // The call that is output k, and its derivative.
  TMBPY_ALWAYS N call(const N& x, int k) const {
    return x.through(constant_at(at.values + first_output + k), kept(k, 0), kept(k, 1));
  }
  TMBPY_ALWAYS N slope(const N& x, int k) const { return x.through(kept(k, 0), kept(k, 1), kept(k, 2)); }
  TMBPY_ALWAYS void evaluate(int function, const N& x, int k) const {
    if constexpr (Order == 0) evaluate_call(at, function, x.value - Directions{}, 1, first_output + k, 0);
  }
  TMBPY_ALWAYS auto kept(int k, int derivative) const {
    return constant_at(at.derivatives + (first_output + k) * 1ull * max_order + derivative);
  }
  static TMBPY_ALWAYS auto constant_at(const double* number) { return N::constant(*number).value; }
  template <class... Parts>
  TMBPY_ALWAYS void add_to_inputs(const Parts&... parts) const {
    const Slot* input = inputs;
    (parts.add_to_adjoint(at, *input++), ...);
  }

  Storage at;
  const Slot* inputs;
  const double* constants;
  Slot first_output;
};

// The same at order 0 for consecutive repeats that do not read each other, with one in each lane.
template <int Inputs, int Constants, int Outputs>
struct SideBySide : Alone<0> {
  using N = Number<0, false, Directions>;

  template <class OfLane>
  static TMBPY_ALWAYS N gather(OfLane of) {
#ifdef __AVX2__
    return {Directions{of(0), of(1), of(2), of(3)}, {}, {}, {}};
#else
    return {Directions{of(0), of(1)}, {}, {}, {}};
#endif
  }
  TMBPY_ALWAYS N input(int k) const {
    return gather([&](int lane)
                      __attribute__((always_inline)) { return at.values[inputs[lane * Inputs + k]]; });
  }
  TMBPY_ALWAYS N constant(int k) const {
    return gather([&](int lane) __attribute__((always_inline)) { return constants[lane * Constants + k]; });
  }
  TMBPY_ALWAYS N output_adjoint(int k) const {
    return gather([&](int lane) __attribute__((always_inline)) {
      return (at.adjoints + first_output)[lane * Outputs + k];
    });
  }
  TMBPY_ALWAYS N call(const N&, int k) const {
    return gather([&](int lane) __attribute__((always_inline)) {
      return (at.values + first_output)[lane * Outputs + k];
    });
  }
  TMBPY_ALWAYS N slope(const N&, int k) const {
    return gather([&](int lane) __attribute__((always_inline)) { return kept(lane * Outputs + k, 0); });
  }
  TMBPY_ALWAYS void evaluate(int function, const N& x, int k) const {
    evaluate_call(at, function, x.value, direction_count, first_output + k, Outputs);
  }
  TMBPY_ALWAYS void set_output(int k, const N& y) const {
#pragma GCC unroll 4
    for (int lane = 0; lane < direction_count; ++lane)
      (at.values + first_output)[lane * Outputs + k] = y.value[lane];
  }
  // From the last repeat to the first, as if they ran alone.
  template <class... Parts>
  TMBPY_ALWAYS void add_to_inputs(const Parts&... parts) const {
    const Directions all[] = {parts.value...};
    for (int lane = direction_count; lane-- > 0;) {
#pragma GCC unroll 16
      for (int k = 0; k < Inputs; ++k) at.adjoints[inputs[lane * Inputs + k]] += all[k][lane];
    }
  }
};

}  // namespace
}  // namespace tmbpy
