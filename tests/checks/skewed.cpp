// Independent observations whose support the caller does not state.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR_INDICATOR(keep, y);
  DATA_INTEGER(family);
  PARAMETER(a);

  Type nll = 0;
  for (int i = 0; i < y.size(); i++) {
    if (family == 0) nll -= keep(i) * dgamma(y(i), Type(0.3), a, true);
    if (family == 1) nll -= keep(i) * dnorm(log(y(i)), Type(0.5), a, true);
    if (family == 2) nll -= keep(i) * dweibull(y(i), 4 * a, Type(1), true);
    if (family >= 4) {  // a hurdle, whose chance in family 5 depends on the observation before
      const Type chance = family == 5 && i > 0 && y(i - 1) == 0 ? 0.6 : 0.3;
      if (y(i) == 0)
        nll -= keep(i) * log(chance);
      else
        nll -= keep(i) * (log(1 - chance) + (y(i) < 2 ? log(0.4) : log(0.6) + dpois(y(i) - 2, a, true)));
    }
    SIMULATE { y(i) = i == 1 ? log(a - 3) : rgamma(Type(0.3), a); }
  }
  if (family == 3) nll = a * a / 2 + (a > 1 ? y(5) : Type(0));  // a mistake that only some points show
  SIMULATE { REPORT(y); }
  return nll;
}
