// Functions of scalars, applied to any mixture of scalars and vectors.
#pragma once

#include "tmb/array.hpp"

namespace tmbpy::tmb {

template <class X, class = void>
struct ElementOf {
  using type = X;
};
template <class X>
struct ElementOf<X, std::enable_if_t<is_dense<X>>> {
  using type = typename X::Scalar;
};

// The scalar in which a call is computed, and its result. Neither exists unless all arguments are numeric.
template <class... X>
using ScalarOf =
    std::enable_if_t<(is_scalar<typename ElementOf<X>::type> && ...), Common<typename ElementOf<X>::type...>>;
template <class... X>
using ResultOf = std::conditional_t<(is_dense<X> || ...), vector<ScalarOf<X...>>, ScalarOf<X...>>;

// One argument of a call on vectors.
template <class T>
class Operand {
 public:
  template <class X>
  Operand(const X& x, Index& length) : step_(is_dense<X>) {
    if constexpr (is_dense<X>) {
      if (length >= 0) require_size("a call on vectors", length, x.size());
      length = x.size();
      values_.resize(length);
      evaluate(x, values_.data());
    } else {
      values_.resize(1);
      values_[0] = x;
    }
  }
  TMBPY_ACCESS const T& operator[](Index i) const { return values_[i * step_]; }

 private:
  vector<T> values_;
  Index step_;
};

template <class T, class F, class... Operands>
vector<T> map_operands(const F& f, const Index& length, const Operands&... operands) {
  vector<T> result(length);
  for (Index i = 0; i < length; ++i) {
    if (i % 256 == 0) poll_interrupt();
    result[i] = f(operands[i]...);
  }
  return result;
}

// `f` takes and returns T.
template <class T, class F, class... X>
auto elementwise(const F& f, const X&... x) {
  if constexpr ((is_dense<X> || ...)) {
    Index length = -1;
    return map_operands<T>(f, length, Operand<T>(x, length)...);
  } else {
    poll_interrupt();
    return T(f(T(x)...));
  }
}

template <class T, class F>
vector<T> repeat(Index count, const F& f) {
  vector<T> result(count);
  for (Index i = 0; i < count; ++i) result[i] = f();
  return result;
}

}  // namespace tmbpy::tmb

#define TMBPY_UNWRAP(...) __VA_ARGS__

// Each function of a vector gives a vector, which a user's own templates can deduce. Eigen covers
// expressions.
#define TMBPY_ON_VECTORS(name)                                 \
  template <class T>                                           \
  tmbutils::vector<T> name(const tmbutils::vector<T>& x) {     \
    using std::name;                                           \
    tmbutils::vector<T> result(x.size());                      \
    for (int i = 0; i < x.size(); ++i) result[i] = name(x[i]); \
    return result;                                             \
  }
TMBPY_ON_VECTORS(abs)
TMBPY_ON_VECTORS(acos)
TMBPY_ON_VECTORS(asin)
TMBPY_ON_VECTORS(atan)
TMBPY_ON_VECTORS(cos)
TMBPY_ON_VECTORS(erf)
TMBPY_ON_VECTORS(exp)
TMBPY_ON_VECTORS(lgamma)
TMBPY_ON_VECTORS(log)
TMBPY_ON_VECTORS(log10)
TMBPY_ON_VECTORS(sin)
TMBPY_ON_VECTORS(sqrt)
#undef TMBPY_ON_VECTORS

// Eigen declares this one, but defines it only among its unsupported modules.
template <class X, std::enable_if_t<tmbpy::tmb::is_dense<X>, int> = 0>
auto lgamma(const X& x) {
  return lgamma(tmbpy::tmb::flat(x));
}

namespace tmbpy::tmb {
template <class X, class Y>
auto power(const X& x, const Y& y) {
  using std::pow;
  return elementwise<ScalarOf<X, Y>>([](const auto& a, const auto& b) { return pow(a, b); }, x, y);
}
}  // namespace tmbpy::tmb

template <class T, class Y, std::enable_if_t<tmbpy::tmb::is_scalar<Y>, int> = 0>
tmbpy::tmb::ResultOf<tmbutils::vector<T>, Y> pow(const tmbutils::vector<T>& x, const Y& y) {
  return tmbpy::tmb::power(x, y);
}
template <class X, class T, std::enable_if_t<tmbpy::tmb::is_scalar<X>, int> = 0>
tmbpy::tmb::ResultOf<X, tmbutils::vector<T>> pow(const X& x, const tmbutils::vector<T>& y) {
  return tmbpy::tmb::power(x, y);
}
template <class T>
tmbutils::vector<T> pow(const tmbutils::vector<T>& x, const tmbutils::vector<T>& y) {
  return tmbpy::tmb::power(x, y);
}

// Lists for macros: TMBPY_EACH(2, F) is F(a), F(b).
#define TMBPY_EACH(count, F) TMBPY_EACH_##count(F)
#define TMBPY_EACH_1(F) F(a)
#define TMBPY_EACH_2(F) F(a), F(b)
#define TMBPY_EACH_3(F) F(a), F(b), F(c)
#define TMBPY_EACH_4(F) F(a), F(b), F(c), F(d)
#define TMBPY_EACH_5(F) F(a), F(b), F(c), F(d), F(e)
#define TMBPY_NAME(x) x##_
#define TMBPY_TYPE(x) Type_##x
#define TMBPY_CLASS(x) class Type_##x
#define TMBPY_ANY(x) const Type_##x& x##_
#define TMBPY_SCALAR(x) const Type& x##_
#define TMBPY_VECTOR(x) const tmbutils::vector<Type>& x##_

// For users' functions. Their own template would take a call on vectors alone, but for the first overload.
#define TMBPY_VECTORIZE(F, count, declared, passed)                                                        \
  template <class Type>                                                                                    \
  tmbutils::vector<Type> F(TMBPY_EACH(count, TMBPY_VECTOR) TMBPY_UNWRAP declared) {                        \
    return TMBPY_APPLY(F, count, passed);                                                                  \
  }                                                                                                        \
  template <                                                                                               \
      TMBPY_EACH(count, TMBPY_CLASS), class Type = tmbpy::tmb::ScalarOf<TMBPY_EACH(count, TMBPY_TYPE)>,    \
      std::enable_if_t<                                                                                    \
          tmbpy::tmb::is_dense<tmbpy::tmb::ResultOf<TMBPY_EACH(count, TMBPY_TYPE)>> && (count > 1), int> = \
          0>                                                                                               \
  tmbutils::vector<Type> F(TMBPY_EACH(count, TMBPY_ANY) TMBPY_UNWRAP declared) {                           \
    return TMBPY_APPLY(F, count, passed);                                                                  \
  }
#define TMBPY_APPLY(F, count, passed)                                                     \
  tmbpy::tmb::elementwise<Type>([&](auto... x_) { return F(x_... TMBPY_UNWRAP passed); }, \
                                TMBPY_EACH(count, TMBPY_NAME))
#define TMBPY_REPEAT(F, count)                                                             \
  template <class Type>                                                                    \
  tmbutils::vector<Type> F(int n_, TMBPY_EACH(count, TMBPY_SCALAR)) {                      \
    return tmbpy::tmb::repeat<Type>(n_, [&] { return F(TMBPY_EACH(count, TMBPY_NAME)); }); \
  }

#define VECTORIZE1_t(F) TMBPY_VECTORIZE(F, 1, (), ())
#define VECTORIZE2_tt(F) TMBPY_VECTORIZE(F, 2, (), ())
#define VECTORIZE3_ttt(F) TMBPY_VECTORIZE(F, 3, (), ())
#define VECTORIZE3_tti(F) TMBPY_VECTORIZE(F, 2, (, int i_), (, i_))
#define VECTORIZE4_ttti(F) TMBPY_VECTORIZE(F, 3, (, int i_), (, i_))
#define VECTORIZE5_tttti(F) TMBPY_VECTORIZE(F, 4, (, int i_), (, i_))
#define VECTORIZE6_ttttti(F) TMBPY_VECTORIZE(F, 5, (, int i_), (, i_))
#define VECTORIZE1_n(F) TMBPY_REPEAT(F, 1)
#define VECTORIZE2_n(F) TMBPY_REPEAT(F, 2)
#define VECTORIZE3_n(F) TMBPY_REPEAT(F, 3)
