// Statistical catch-at-age assessment; recruitment and fishing mortality are random.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(catches);
  DATA_MATRIX(survey);
  DATA_VECTOR(weight);
  DATA_SCALAR(M);
  PARAMETER(log_R0);
  PARAMETER(a50);
  PARAMETER(log_slope);
  PARAMETER(log_q);
  PARAMETER_VECTOR(log_sd);
  PARAMETER_VECTOR(rec_dev);
  PARAMETER_VECTOR(log_F);

  int years = catches.rows(), ages = catches.cols();
  vector<Type> sd = exp(log_sd), selectivity(ages), N(ages), biomass(years);
  for (int a = 0; a < ages; a++) {
    selectivity(a) = invlogit(exp(log_slope) * (Type(a) - a50));
    N(a) = exp(log_R0 - M * Type(a));
  }
  Type nll = -dnorm(rec_dev, Type(0), sd(0), true).sum() - dnorm(log_F(0), Type(-1.5), Type(1), true);
  for (int t = 0; t < years; t++) {
    if (t > 0) nll -= dnorm(log_F(t), log_F(t - 1), sd(1), true);
    N(0) = exp(log_R0 + rec_dev(t));
    biomass(t) = (N * weight).sum();
    vector<Type> F = exp(log_F(t)) * selectivity;
    vector<Type> Z = F + M;
    vector<Type> survivors = N * exp(-Z);
    for (int a = 0; a < ages; a++) {
      nll -= dnorm(log(catches(t, a)), log(F(a) / Z(a) * (N(a) - survivors(a))), sd(2), true);
      nll -= dnorm(log(survey(t, a)), log_q + log(N(a)), sd(3), true);
    }
    for (int a = 1; a < ages; a++) N(a) = survivors(a - 1);
    N(ages - 1) += survivors(ages - 1);
  }
  ADREPORT(biomass);
  return nll;
}
