// Integers, conversions, loops and names.
#include <TMB.hpp>
#include <iostream>

#pragma GCC diagnostic ignored "-Wunused-variable"
#define TWICE(x) (2 * (x))

enum Link { identity = 1, logarithm, root = 7 };
const double third = 1.0 / 3;

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_INTEGER(n)
  DATA_INTEGER(negative);  // less than zero
  DATA_SCALAR(limit);
  DATA_IVECTOR(codes);
  DATA_STRING(family);
  DATA_VECTOR(np);
  PARAMETER(lambda);
  PARAMETER(range);
  if (family == "other") {
    DATA_VECTOR(absent);
    PARAMETER(unused);
    return absent.sum() * unused;
  }
  PARAMETER(last);

  vector<Type> whole(16);
  whole << negative / 2, negative % 3, n / 2, n % 3, n % negative, 1 / 2, Type(1) / 2, Type(n) / 2, int(-2.7),
      CppAD::Integer(-limit), (n > 2) + (n > 3), -(n > 2), 010, TWICE(n + 1) / 3, (n)-1, (n) * (negative);
  REPORT(whole);
  int k = 7;
  k *= 0.5;
  k /= negative;
  bool flag = n;
  Type powers = pow(2, negative) + pow(n, -1) + pow(Type(n), 2) + abs(negative) + flag + !n + third;
  Type doubled = Type(2) * codes(0), either = n > 2 ? Type(2) : Type(3);
  powers += pow(doubled, -1) + pow(either, codes(0) - 2) + pow(fabs(codes(2)), -1) + pow(floor(codes(3)), -2);
  powers += Type(3000000) * Type(3000000) * Type(3000000) * codes(2) * 1e-19;
  REPORT(k);
  REPORT(powers);

  Type nll = lambda * lambda + exp(range) * last;
  int i, j;
  for (i = 0; i < n; i++) nll += lambda * i;
  REPORT(i);
  for (j = n; j < 2; ++j) nll += 100;
  REPORT(j);
  for (i = n; i >= 0; i -= 2) nll += range * (i / 2);
  ADREPORT(lambda * Type(i));
  for (i = 0; i < n; i++) {
    if (codes(i) == 2) break;
  }
  nll += lambda * i;
  for (int t = 0; t < limit; t++) nll += t * last;
  for (int t = 0, end = n; t < end; t++) {
    if (t == 1) {
      end--;
      continue;
    }
    nll += t * range;
  }
  for (int t = 0; t <= n - 1; t++) {
    if (t == 1) t++;
    nll += np(t) * lambda;
  }
  for (size_t t = 0; t < codes.size(); t++) nll += codes[t] * last;
  vector<int> at(1);
  for (at(0) = 0; at(0) < n; at(0)++) {
    nll += np(at(0)) * last;
    at(0)++;
  }
  int left = n;
  while (left > 0) nll += np(--left) * range;
  do {
    left++;
    if (left == 1) continue;
    nll += left * lambda;
  } while (left < 3);

  for (int c = 0; c < codes.size(); c++) {
    switch (abs(codes(c))) {
      case identity:
        nll += lambda;  // and on
      case logarithm:
      case 3: {
        nll += range;
        break;
      }
      case 0:
        continue;
      default:
        nll += 2 * last;
        break;
      case root:
        error("no root for code %d", codes(c));
    }
    nll *= 1.01;
  }

  Type len = 1, x = 2;
  {
    Type x = 3 * lambda;
    len += x;
  }
  for (int t = 0; t < 2; t++) {
    int fresh[2] = {t, 5};
    fresh[1] += t;
    len += fresh[0] * fresh[1];
  }
  Type a, b;
  a = b = len * x;
  a = n > 3 ? a : np(left++);
  std::cout << "nll " << nll << std::endl;
  return nll + a * b + left + std::max(n, 3) + (family == "normal" ? 1 : 2.5);
}
