// Keeps x above eps, at a price.
template <class Type>
Type posfun(Type x, Type eps, Type& penalty) {
  if (x >= eps) return x;
  penalty += 0.01 * pow(x - eps, 2);
  return eps / (2 - x / eps);
}

template <class T>
T square(T x) {
  return x * x;
}
