// State-space stock assessment: numbers and correlated fishing mortalities at age are random effects.
#include <TMB.hpp>
template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(catches);  // year by age
  DATA_MATRIX(survey);
  DATA_VECTOR(weight);
  DATA_SCALAR(M);
  PARAMETER_VECTOR(log_q);
  PARAMETER_VECTOR(log_sd);  // fishing, recruitment, survival, catch, survey
  PARAMETER(logit_rho);
  PARAMETER_MATRIX(log_N);
  PARAMETER_MATRIX(log_F);
  int years = catches.rows(), ages = catches.cols();
  vector<Type> sd = exp(log_sd), biomass(years);
  matrix<Type> Sigma(ages, ages);
  for (int a = 0; a < ages; a++)
    for (int c = 0; c < ages; c++) Sigma(a, c) = sd(0) * sd(0) * pow(invlogit(logit_rho), abs(a - c));
  density::MVNORM_t<Type> change(Sigma);
  Type nll = 0;
  for (int t = 0; t < years; t++) {
    if (t > 0) {
      nll += change(vector<Type>(log_F.row(t) - log_F.row(t - 1)));
      nll -= dnorm(log_N(t, 0), log_N(t - 1, 0), sd(1), true);
      for (int a = 1; a < ages; a++) {
        Type left = log_N(t - 1, a - 1) - exp(log_F(t - 1, a - 1)) - M;
        if (a == ages - 1) left = logspace_add(left, log_N(t - 1, a) - exp(log_F(t - 1, a)) - M);
        nll -= dnorm(log_N(t, a), left, sd(2), true);
      }
    }
    biomass(t) = 0;
    for (int a = 0; a < ages; a++) {
      Type Z = exp(log_F(t, a)) + M;
      nll -= dnorm(log(catches(t, a)), log_F(t, a) - log(Z) + log(1 - exp(-Z)) + log_N(t, a), sd(3), true);
      nll -= dnorm(log(survey(t, a)), log_q(a) + log_N(t, a) - Z / 2, sd(4), true);
      biomass(t) += weight(a) * exp(log_N(t, a));
    }
  }
  ADREPORT(biomass);
  return nll;
}
