// Declares the functions of function_table.hpp: densities (d), distribution functions (p), quantiles (q),
// samplers (r) and special functions.
//
// All but the samplers are differentiable to third order in every continuous argument. Outside the support a
// density is 0, and invalid parameters give NaN. Counts need not be whole.
#pragma once

#include <vector>

#include "tmbpy/random.hpp"
#include "tmbpy/real.hpp"

#define TMBPY_SIXTH(a, b, c, d, e, sixth, ...) sixth
#define TMBPY_COUNT(...) TMBPY_SIXTH(__VA_ARGS__, 5, 4, 3, 2, 1, )

// TMBPY_ALL(double, a, b) is double a, double b.
#define TMBPY_ALL(T, ...) \
  TMBPY_SIXTH(__VA_ARGS__, TMBPY_ALL_5, TMBPY_ALL_4, TMBPY_ALL_3, TMBPY_ALL_2, TMBPY_ALL_1, )(T, __VA_ARGS__)
#define TMBPY_ALL_1(T, a) T a
#define TMBPY_ALL_2(T, a, b) T a, T b
#define TMBPY_ALL_3(T, a, b, c) T a, T b, T c
#define TMBPY_ALL_4(T, a, b, c, d) T a, T b, T c, T d
#define TMBPY_ALL_5(T, a, b, c, d, e) T a, T b, T c, T d, T e
#define TMBPY_REALS(...) TMBPY_ALL(const Real&, __VA_ARGS__)
#define TMBPY_DOUBLES(...) TMBPY_ALL(double, __VA_ARGS__)

// TMBPY_IF_##reach keeps its arguments if a function of that reach exists.
#define TMBPY_IF_none(...)
#define TMBPY_IF_foreign(...) __VA_ARGS__
#define TMBPY_IF_python(...) __VA_ARGS__
#define TMBPY_IF_tmb(...) __VA_ARGS__
#define TMBPY_IF_tmb_log(...) __VA_ARGS__
#define TMBPY_IF_tmb_apart(...) __VA_ARGS__

namespace tmbpy::stats {

// Which probability a distribution function gives, or a quantile takes.
struct Tail {
  bool lower = true, give_log = false;
};

// The count beyond which the plain formula of a density loses too many digits.
inline constexpr double large_count = 1e5;

#define TMBPY_DISTRIBUTION(name, parameters, support, D, P, Q, R, ...)                              \
  TMBPY_IF_##D(TMBPY_API Real d##name(const Real&, TMBPY_REALS parameters, bool give_log = false)); \
  TMBPY_IF_##P(TMBPY_API Real p##name(const Real&, TMBPY_REALS parameters, Tail tail = {}));        \
  TMBPY_IF_##Q(TMBPY_API Real q##name(const Real&, TMBPY_REALS parameters, Tail tail = {}));        \
  TMBPY_IF_##R(TMBPY_API double r##name(Generator&, TMBPY_DOUBLES parameters));
#define TMBPY_OF_VECTORS(name, support)                                                   \
  TMBPY_API Real d##name(const std::vector<Real>& x, const std::vector<Real>& parameters, \
                         bool give_log = false);                                          \
  TMBPY_API std::vector<double> r##name(Generator&, double total, const std::vector<double>& parameters);
#define TMBPY_SPECIAL(name, arguments, ...) TMBPY_API Real name(TMBPY_REALS arguments);
#define TMBPY_PRIMITIVE(space, name, ...) using space::name;
#include "tmbpy/function_table.hpp"

// The multinomial's formula whatever `prob` sums to, which templates written for TMB rely on.
TMBPY_API Real dmultinom_unchecked(const std::vector<Real>& x, const std::vector<Real>& prob,
                                   bool give_log = false);

}  // namespace tmbpy::stats
