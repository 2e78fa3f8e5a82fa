// Two-state hidden Markov model of step lengths, with each animal's own switching rates.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(step);  // animal by time
  PARAMETER_VECTOR(log_mean);
  PARAMETER_VECTOR(log_shape);
  PARAMETER_VECTOR(logit_switch);
  PARAMETER_VECTOR(log_sd);
  PARAMETER_MATRIX(b);
  vector<Type> shape = exp(log_shape), scale = exp(log_mean) / shape;
  Type nll = 0;
  for (int i = 0; i < step.rows(); i++) {
    for (int k = 0; k < 2; k++) nll -= dnorm(b(i, k), Type(0), exp(log_sd(k)), true);
    Type leave0 = invlogit(logit_switch(0) + b(i, 0)), leave1 = invlogit(logit_switch(1) + b(i, 1));
    Type p = leave1 / (leave0 + leave1);  // of being in state 0
    for (int t = 0; t < step.cols(); t++) {
      Type w0 = p * dgamma(step(i, t), shape(0), scale(0), false);
      Type w1 = (1 - p) * dgamma(step(i, t), shape(1), scale(1), false);
      nll -= log(w0 + w1);
      p = (w0 * (1 - leave0) + w1 * leave1) / (w0 + w1);
    }
  }
  return nll;
}
