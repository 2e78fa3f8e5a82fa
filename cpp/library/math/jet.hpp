// Truncated Taylor polynomials. A series or iteration written on them gives its own derivatives.
#pragma once

#include <array>
#include <cmath>
#include <utility>

#include "ir/primitives.hpp"

namespace tmbpy::jets {

// The coefficients `left` and `right` of two factors add to coefficient `result` of their product.
struct Pairing {
  int left, right, result;
};

// All pairings of coefficients other than the values, by ascending result.
template <int Variables, int Order>
constexpr auto pairings() {
  constexpr auto powers = partial_orders[Variables];
  constexpr int size = partial_count(Variables, Order);
  std::array<Pairing, 64> table{};
  int count = 0;
  for (int result = 1; result < size; ++result)
    for (int left = 1; left < result; ++left) {
      const int x = powers[result][0] - powers[left][0], y = powers[result][1] - powers[left][1],
                z = powers[result][2] - powers[left][2];
      if (x >= 0 && y >= 0 && z >= 0) table[count++] = {left, partial_number(Variables, x, y, z), result};
    }
  return std::pair(table, count);
}

template <int Variables, int Order>
class Jet {
 public:
  static constexpr int order = Order;
  static constexpr int size = partial_count(Variables, Order);

  Jet(double value = 0) : c_{value} {}
  static Jet variable(double value, int number = 0) {
    Jet x(value);
    if constexpr (Order > 0) x[1 + number] = 1;
    return x;
  }

  double value() const { return c_[0]; }
  double operator[](int k) const { return c_[k]; }
  double& operator[](int k) { return c_[k]; }
  bool is_constant() const {
    for (int k = 1; k < size; ++k)
      if (c_[k] != 0) return false;
    return true;
  }

  friend Jet operator+(Jet a, const Jet& b) {
    each([&](int k) { a[k] += b[k]; });
    return a;
  }
  friend Jet operator-(Jet a, const Jet& b) {
    each([&](int k) { a[k] -= b[k]; });
    return a;
  }
  friend Jet operator+(Jet a, double b) {
    a[0] += b;
    return a;
  }
  friend Jet operator+(double a, const Jet& b) { return b + a; }
  friend Jet operator-(const Jet& a, double b) { return a + -b; }
  friend Jet operator*(Jet a, double b) {
    each([&](int k) { a[k] *= b; });
    return a;
  }
  friend Jet operator/(Jet a, double b) {
    const double value = a[0] / b;
    if constexpr (Order > 0) a = a * (1 / b);
    a[0] = value;
    return a;
  }
  friend Jet operator*(double a, const Jet& b) { return b * a; }
  friend Jet operator-(const Jet& a) { return a * -1.0; }
  friend Jet operator*(const Jet& a, const Jet& b) {
    Jet product = a * b[0];
    each<1>([&](int k) { product[k] += a[0] * b[k]; });
    add_pairings(product, a, b);
    return product;
  }
  friend Jet operator/(const Jet& a, const Jet& b) {
    // With b = b₀ (1 - e), the quotient q solves q = a / b₀ + q e, one coefficient after another.
    const Jet e = b / -b[0];
    Jet quotient = a / b[0];
    each<1>([&](int k) { quotient[k] += quotient[0] * e[k]; });
    add_pairings(quotient, quotient, e);
    return quotient;
  }
  Jet& operator+=(const Jet& b) { return *this = *this + b; }
  Jet& operator-=(const Jet& b) { return *this = *this - b; }
  Jet& operator*=(const Jet& b) { return *this = *this * b; }

  // f(x), given the Taylor coefficients of f at x's value.
  friend Jet compose(const Jet& x, const std::array<double, 4>& f) {
    Jet result(f[0]), power = x;
    for (int degree = 1; degree <= Order; ++degree) {
      if (degree > 1) {
        Jet next;
        add_pairings(next, power, x);
        power = next;
      }
      // An infinite derivative must not reach the coefficients to which it adds nothing.
      for (int k = 1; k < size; ++k) result[k] += power[k] == 0 ? 0 : f[degree] * power[k];
    }
    return result;
  }

 private:
  static constexpr auto table = pairings<Variables, Order>();

  // Unrolled, so that small jets stay in registers.
  template <int First = 0, class Visit>
  static void each(Visit visit) {
#pragma GCC unroll 20
    for (int k = First; k < size; ++k) visit(k);
  }

  template <std::size_t... K>
  static void add_pairings(Jet& sum, const Jet& a, const Jet& b, std::index_sequence<K...>) {
    ((sum[table.first[K].result] += a[table.first[K].left] * b[table.first[K].right]), ...);
  }
  static void add_pairings(Jet& sum, const Jet& a, const Jet& b) {
    if constexpr (Order > 1) add_pairings(sum, a, b, std::make_index_sequence<table.second>());
  }

  std::array<double, size> c_;
};

// A number without derivatives, for calling a formula on its own.
using Plain = Jet<1, 0>;

// Whether adding `change` leaves every coefficient of `sum` as it is. NaN counts, so that loops end.
template <int N, int K>
bool is_negligible(const Jet<N, K>& change, const Jet<N, K>& sum) {
  constexpr double below_rounding = 1e-17;  // a tenth of it, which leaves room for the terms that follow
  for (int k = 0; k < sum.size; ++k)
    if (std::abs(change[k]) > below_rounding * std::abs(sum[k])) return false;
  return true;
}

// f(x), running f on one variable only.
template <int N, int K, class F>
Jet<N, K> univariate(const Jet<N, K>& x, F f) {
  if (x.is_constant()) return f(Plain(x.value())).value();
  const Jet<1, K> y = f(Jet<1, K>::variable(x.value()));
  std::array<double, 4> coefficients{};
  for (int k = 0; k <= K; ++k) coefficients[k] = y[k];
  return compose(x, coefficients);
}

// Σ coefficients[k] x^k.
template <int N, int K, std::size_t Count>
Jet<N, K> polynomial(const Jet<N, K>& x, const std::array<double, Count>& coefficients) {
  std::array<double, 4> f{};
  for (std::size_t i = Count; i-- > 0;) {
    for (int k = K; k > 0; --k) f[k] = f[k] * x.value() + f[k - 1];
    f[0] = f[0] * x.value() + coefficients[i];
  }
  return compose(x, f);
}

template <int N, int K>
Jet<N, K> exp(const Jet<N, K>& x) {
  const double e = std::exp(x.value());
  return e == 0 ? 0.0 : compose(x, {e, e, e / 2, e / 6});
}

template <int N, int K>
Jet<N, K> expm1(const Jet<N, K>& x) {
  const double e = K == 0 ? 0 : std::exp(x.value());
  return compose(x, {std::expm1(x.value()), e, e / 2, e / 6});
}

// The logarithms scale their argument first, so that no power of its reciprocal overflows.
template <int N, int K>
Jet<N, K> log(const Jet<N, K>& x) {
  return compose(x / x.value(), {std::log(x.value()), 1, -0.5, 1.0 / 3});
}

template <int N, int K>
Jet<N, K> log1p(const Jet<N, K>& x) {
  return compose(x / (1 + x.value()), {std::log1p(x.value()), 1, -0.5, 1.0 / 3});
}

template <int N, int K>
Jet<N, K> sqrt(const Jet<N, K>& x) {
  const double root = std::sqrt(x.value());
  return compose(x / x.value(), {root, root / 2, -root / 8, root / 16});
}

// sin(x), given the sine and cosine of its value.
template <int N, int K>
Jet<N, K> wave(const Jet<N, K>& x, double sine, double cosine) {
  return compose(x, {sine, cosine, -sine / 2, -cosine / 6});
}

template <int N, int K>
Jet<N, K> sin(const Jet<N, K>& x) {
  return wave(x, std::sin(x.value()), std::cos(x.value()));
}

template <int N, int K>
Jet<N, K> cos(const Jet<N, K>& x) {
  return wave(x, std::cos(x.value()), -std::sin(x.value()));
}

template <int N, int K>
Jet<N, K> sinh(const Jet<N, K>& x) {
  const double s = std::sinh(x.value()), c = std::cosh(x.value());
  return compose(x, {s, c, s / 2, c / 6});
}

template <int N, int K>
Jet<N, K> log1p_exp(const Jet<N, K>& x) {
  return x.value() > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

// logit(p) from log(p), which rounding may have left above 0.
template <int N, int K>
Jet<N, K> logit_from_log(const Jet<N, K>& x) {
  if (x.value() >= 0) return HUGE_VAL;
  return x - (x.value() > -0.7 ? log(-expm1(x)) : log1p(-exp(x)));
}

}  // namespace tmbpy::jets
