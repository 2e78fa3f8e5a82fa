// Functions, references, and conditions on parameters.
#include "functions.hpp"

#include <TMB.hpp>

template <class Type>
bool isNA(Type x) {
  return R_IsNA(asDouble(x));
}

template <class Type>
Type dlognorm(Type x, Type meanlog, Type sdlog, int give_log = 0) {
  Type density = dnorm(log(x), meanlog, sdlog, true) - log(x);
  if (give_log) return density;
  return exp(density);
}
VECTORIZE4_ttti(dlognorm);

template <class Type>
Type level(Type x) {
  return x > 1 ? Type(2) : Type(1);
}
VECTORIZE1_t(level);

template <class Type>
vector<Type> doubled(vector<Type> x) {
  x *= 2;
  return x;
}

template <class Type>
vector<Type> same(const vector<Type>& x) {
  return x;
}

template <class Type>
void bump(vector<Type>& x, int& count) {
  x(count++) += 1;
}

template <class Type>
Type huber(Type x) {
  if (x > 1) {
    Type excess = x - 1;
    return 1 + 2 * excess;
  } else if (x < -1) {
    Type excess = -1 - x;
    return 1 + 2 * excess;
  }
  return x * x;
}

template <class Type>
Type plus_one(Type x) {
  x += 1;
  return x;
}

template <class Type>
Type tail(Type x, int give_log) {
  if (give_log > 1) {
    if (x > 0.3) return 0;
  }
  if (x < -0.3) return x;
  vector<Type> terms(2);
  int k = 0;
  while (k < 2) terms(k++) = x / 2;
  if (give_log) return terms.sum();
  return exp(terms.sum());
}

double never_called(double x) { return x / 2; }

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_VECTOR(gaps);
  PARAMETER_VECTOR(b);
  PARAMETER_MATRIX(M);

  Type nll = -dlognorm(y, b(0), exp(b(1)), true).sum() + dlognorm(y(0), b(0), Type(1)), penalty = 0;
  vector<Type> twice = doubled(b), other = same(b), elements = square(b);
  other(0) = 7;
  vector<Type> levels = level(y);
  levels(0) = 0.5;
  nll += levels.sum();
  matrix<Type> holes(2, 3);
  holes << gaps(0), gaps(1), gaps(2), gaps(1), b(0), b(1);
  vector<Type> extremes(11), tied(2);
  extremes << max(gaps), min(gaps), gaps.maxCoeff(), gaps.tail(2).minCoeff(), max(vector<Type>(gaps.tail(2))),
      holes.maxCoeff(), holes.rowwise().maxCoeff().array(), holes.colwise().minCoeff().transpose().array();
  REPORT(extremes);
  tied << b(0), 0.4;
  nll += max(tied) + 2 * tied.maxCoeff() + 4 * min(tied) + 8 * tied.minCoeff();
  int count = 0;
  bump(twice, count);
  bump(twice, count);
  REPORT(twice);
  REPORT(other);
  REPORT(elements);
  REPORT(square(M));
  REPORT(square(count) / 3);
  REPORT(b);

  vector<Type> kept(b.size());
  for (int i = 0; i < b.size(); i++) {
    kept(i) = posfun(b(i), Type(0.2), penalty);
    nll += 2 * posfun(-b(i), Type(0.1), penalty) + huber(3 * b(i));
    if (!isNA(gaps(i))) nll += gaps(i) * b(i);

    nll += tail(b(i), i);

    Type size, sign = 1;
    if (b(i) > 0) {
      size = sqrt(b(i));
    } else {
      size = log(-b(i));
      sign *= -1;
      for (int j = 0; j < 2; j++) kept(j) += size;
    }
    Type alias = size;
    alias += plus_one(size);
    if (i > 0 && b(i - 1) < b(i)) nll += b(i - 1);
    if (i == 0 || !(b(i - 1) > 0 && b(i) > 0))
      nll -= alias;
    else
      nll *= 1.1;
    if (b(i) > 0 && i < 2) nll += b(i + 1);
    nll += i < 2 && b(i + 1) > 0 ? b(i + 1) : Type(0);
    nll += b(i) > 0 || (b(0) > 1 || i == 2) ? Type(1) : b(i + 1);
    int side = 1;
    if (b(i) > 0) side = 3;
    switch (side) {
      case 1:
      case 2:
        nll += b(i);
    }
    Type moving = b(i);
    if (moving < 0) {
      moving = 1 - moving;
      nll += moving;
    }
    nll += sign * size + (b(i) < 0 ? exp(b(i)) : b(i)) + (b(i) > 0) * moving;
    nll += CppAD::CondExpLt(b(i), Type(0), b(i) * b(i), b(i)) + std::max(b(i), Type(0.1));
  }
  int j = 2;
  if (b(0) > 0) {
    for (j = 0; j < 2; j++) nll += b(j);
  } else {
    nll += y(j) * b(0);
  }
  int stage = 2;
  if (b(1) > 0) {
    for (stage = 0; stage < 2; stage++) nll += b(stage);
    stage = 5;
  } else if (stage == 2) {
    nll += b(1);
  }
  nll += stage * b(1);
  ADREPORT(kept);
  return nll + penalty;
}
