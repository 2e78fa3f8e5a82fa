// The two operations on whole vectors that searches and long rows need.
#pragma once

#include <vector>

namespace tmbpy {

// Several sums keep the adder busy.
inline double dot(const double* a, const double* b, std::size_t size) {
  typedef double Pair __attribute__((vector_size(16), aligned(8), may_alias));
  const auto product = [=](std::size_t i) { return *(const Pair*)(a + i) * *(const Pair*)(b + i); };
  Pair first = {}, second = {}, third = {}, fourth = {};
  std::size_t i = 0;
  for (; i + 8 <= size; i += 8)
    first += product(i), second += product(i + 2), third += product(i + 4), fourth += product(i + 6);
  for (; i + 2 <= size; i += 2) first += product(i);
  const Pair sum = (first + second) + (third + fourth);
  return sum[0] + sum[1] + (i < size ? a[i] * b[i] : 0);
}

inline double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return dot(a.data(), b.data(), a.size());
}

inline void add_multiple(double* __restrict sum, double factor, const double* __restrict x,
                         std::size_t size) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < size; ++i) sum[i] += factor * x[i];
}

inline void add_multiple(std::vector<double>& sum, double factor, const std::vector<double>& x) {
  add_multiple(sum.data(), factor, x.data(), sum.size());
}

}  // namespace tmbpy
