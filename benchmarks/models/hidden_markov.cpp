// Gamma-emission hidden Markov model by the forward recursion; no random effects.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  PARAMETER_VECTOR(log_mean);
  PARAMETER_VECTOR(log_shape);
  PARAMETER_VECTOR(logit_move);

  int states = log_mean.size();
  vector<Type> mean = exp(log_mean), shape = exp(log_shape);
  matrix<Type> P(states, states);
  for (int i = 0, k = 0; i < states; i++) {
    for (int j = 0; j < states; j++) P(i, j) = i == j ? Type(1) : exp(logit_move(k++));
    Type total = P.row(i).sum();
    P.row(i) /= total;
  }
  matrix<Type> belief(1, states);
  belief.fill(Type(1) / Type(states));
  Type nll = 0;
  for (int t = 0; t < y.size(); t++) {
    belief = belief * P;
    for (int j = 0; j < states; j++) belief(0, j) *= dgamma(y(t), shape(j), mean(j) / shape(j));
    Type total = belief.sum();
    nll -= log(total);
    belief /= total;
  }
  ADREPORT(mean);
  return nll;
}
