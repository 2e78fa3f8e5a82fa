// Population pharmacokinetics: oral dose, saturable elimination, solved by Runge-Kutta for each subject.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(conc);  // subject by sample
  DATA_VECTOR(dose);
  DATA_IVECTOR(steps);  // Runge-Kutta steps before each sample
  DATA_SCALAR(h);
  PARAMETER_VECTOR(mu);  // log absorption rate, volume and greatest elimination rate
  PARAMETER(log_km);
  PARAMETER_VECTOR(log_sd);
  PARAMETER(log_cv);
  PARAMETER_MATRIX(b);
  Type km = exp(log_km), nll = 0;
  for (int i = 0; i < conc.rows(); i++) {
    for (int k = 0; k < 3; k++) nll -= dnorm(b(i, k), Type(0), exp(log_sd(k)), true);
    Type ka = exp(mu(0) + b(i, 0)), volume = exp(mu(1) + b(i, 1)), vmax = exp(mu(2) + b(i, 2));
    auto slope = [&](const vector<Type>& y) {
      vector<Type> d(2);
      d(0) = -ka * y(0);
      d(1) = ka * y(0) - vmax * y(1) / (km * volume + y(1));
      return d;
    };
    vector<Type> y(2);
    y(0) = dose(i);
    y(1) = 0;
    for (int j = 0; j < conc.cols(); j++) {
      for (int s = 0; s < steps(j); s++) {
        vector<Type> k1 = slope(y), k2 = slope(y + h / 2 * k1), k3 = slope(y + h / 2 * k2),
                     k4 = slope(y + h * k3);
        y += h / 6 * (k1 + Type(2) * k2 + Type(2) * k3 + k4);
      }
      nll -= dnorm(log(conc(i, j)), log(y(1) / volume), exp(log_cv), true);
    }
  }
  return nll;
}
