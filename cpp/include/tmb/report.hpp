// REPORT and ADREPORT of scalars, containers and expressions.
#pragma once

#include "tmb/array.hpp"
#include "tmb/fields.hpp"

namespace tmbpy::tmb {

// The shape in which a dense value is seen: a row or a column of a matrix is a vector.
template <class X>
Shape dense_shape(const X& x) {
  if constexpr (is_array<X>) {
    return element_count(shape_of(x)) == x.size() ? shape_of(x) : Shape{x.size()};
  } else if constexpr (X::IsVectorAtCompileTime) {
    return {x.size()};
  } else {
    return {x.rows(), x.cols()};
  }
}

template <class X>
RealArray real_array(const X& x) {
  if constexpr (std::is_convertible_v<X, Real> && !is_dense<X>) {
    return {{}, {x}};
  } else if constexpr (is_dense<X>) {
    return {dense_shape(x), to_linalg(x).values};
  } else if constexpr (is_sparse<X>) {
    return {{x.rows(), x.cols()}, linalg::to_dense(to_linalg(x)).values};
  } else if constexpr (std::is_base_of_v<Eigen::EigenBase<X>, X>) {
    return real_array(matrix<typename X::Scalar>(x));
  } else {
    return {{static_cast<Index>(x.size())}, {x.begin(), x.end()}};
  }
}

template <class X, class = void>
inline constexpr bool is_list = false;
template <class X>
inline constexpr bool is_list<X, std::void_t<typename X::value_type>> = !is_scalar<typename X::value_type>;

template <class X>
Report to_report(const X& x) {
  if constexpr (is_sparse<X>) {
    return to_linalg(x);
  } else if constexpr (is_list<X>) {
    std::vector<Report> items;
    for (Index i = 0; i < static_cast<Index>(x.size()); ++i) items.push_back(to_report(x.data()[i]));
    return items;
  } else {
    return real_array(x);
  }
}

// What REPORT and ADREPORT write to in TMB. A package's helpers reach them through the objective.
struct Environment {};
struct ReportVector {
  template <class X>
  void push(const X& x, const char* name) const {
    context().adreport(name, real_array(x));
  }
};

}  // namespace tmbpy::tmb

template <class X>
const tmbpy::Input* asSEXP(const X& x) {
  return tmbpy::tmb::reportable(tmbpy::tmb::to_report(x));
}
inline void Rf_defineVar(const tmbpy::Input* symbol, const tmbpy::Input* value, tmbpy::tmb::Environment) {
  tmbpy::tmb::report_as(symbol, value);
}

// A recording has no use for a report, so the expression is not even evaluated.
#define REPORT(...)                                                                   \
  {                                                                                   \
    if (!tmbpy::tmb::context().is_recording())                                        \
      tmbpy::tmb::context().report(#__VA_ARGS__, tmbpy::tmb::to_report(__VA_ARGS__)); \
  }
#define ADREPORT(...)                                                                  \
  {                                                                                    \
    tmbpy::tmb::context().adreport(#__VA_ARGS__, tmbpy::tmb::real_array(__VA_ARGS__)); \
  }
