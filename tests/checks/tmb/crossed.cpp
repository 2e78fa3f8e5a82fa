// A table with gaps. Rows shift the mean, and columns scale the noise of normal data (0), or shift the logit
// of binomial data (1).
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_ARRAY(y);
  DATA_ARRAY_INDICATOR(keep, y);
  DATA_INTEGER(family);
  PARAMETER(mean);
  PARAMETER_VECTOR(rows);
  PARAMETER_VECTOR(columns);

  Type nll = -dnorm(rows, Type(0), Type(0.8), true).sum() - dnorm(columns, Type(0), Type(0.3), true).sum();
  for (int i = 0; i < rows.size(); i++) {
    for (int j = 0; j < columns.size(); j++) {
      if (std::isnan(asDouble(y(i, j)))) continue;
      Type eta = mean + rows(i);
      if (family == 0) nll -= keep(i, j) * dnorm(y(i, j), eta, exp(columns(j)), true);
      if (family == 1) nll -= keep(i, j) * dbinom(y(i, j), Type(6), invlogit(eta + columns(j)), true);
    }
  }
  return nll;
}
