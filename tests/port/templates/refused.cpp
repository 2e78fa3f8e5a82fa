// Each line that ends in a comment is refused, with those words.
#include <TMB.hpp>

int calls = 0;

typedef int Amount;
double step(int n) { return 7; }
namespace inner {
typedef double Amount;  // two types
double step(double x) { return x; }
double walk() { return step(1); }  // several functions
}  // namespace inner

template <class Type>
Type factorial(int n) {
  return n < 2 ? Type(1) : n * factorial<Type>(n - 1);  // calls itself
}

template <class Type>
Type scribble(array<Type> x) {
  x(0) = 1;
  return x.sum();
}

template <class T>
void halve(T part) {
  part /= 2;
}

template <class Type>
Type count(Type x, Type& total) {
  total += x;
  return total;
}

template <class Type>
Type hidden(Type x) {
  {
    Type t = 5 * x;
    if (x > 0)  // declared again
      x += 1;
    else
      return t;
  }
  Type t = 2;
  return t * x;
}

template <class Type>
struct Curve {
  virtual Type height() { return 0; }
};

template <class Type>
struct Counter {
  const vector<Type>& weights;
  int calls;
  Type operator()(Type x) { return x + ++calls; }
};

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_IVECTOR(codes);
  DATA_INTEGER(n);
  DATA_STRUCT(mesh);  // number of arguments
  PARAMETER(a);
  PARAMETER_MATRIX(M);
  PARAMETER_ARRAY(A);
  Type nll = factorial<Type>(n) + hidden(a) + inner::walk();
  Curve<Type> curve;  // virtual member
  nll += curve.height();
  auto frozen = [=](Type x) { return x + n; };  // changes later
  vector<Type> steady = y;
  Counter<Type> watching = {y, 0};  // holds a reference
  Counter<Type> counter = {steady, 0};
  nll += romberg::integrate(counter, a, a);  // changes nothing
  nll += counter(a) + counter.calls;         // `counter` changes inside
  nll += M.eigenvalues().real()(0);          // order only Eigen knows
  M.col(0) = M.colwise().sum();              // may overlap
  Type* pointer = &nll;                      // pointers
  Type& reference = y(0);                    // a reference
  nll += 1u;                                 // not a plain
  static int runs = 0;                       // `static`
  static const int first = n;                // `static`
  calls++;                                   // an assignment to `calls`
  size_t size = n;                           // unsigned
  nll += y(n++) + n;                         // `n` changes inside
  if (n > 0 && y(n--) > 0) n = 0;            // `n` changes inside
  nll += count(a, nll);                      // `nll` changes inside
  y.tail(2) = y.head(2);                     // may overlap
  M.row(0) = M.col(1);                       // may overlap
  nll += M.transpose()(1);                   // into a transpose
  y(codes) = y;                              // an assignment to `y(codes)`
  array<Type> view = A.col(0);               // is a view
  auto lazy = y * 2;                         // is a view
  A(0) = y(0) = 1;
  nll += scribble(A.col(1));               // write through
  halve(M.row(0));                         // write through
  nll += NLEVELS(codes);                   // `NLEVELS`
  nll += rnorm(a, Type(1));                // only inside SIMULATE
  nll += asDouble(a);                      // asDouble
  int whole = a;                           // into a constant
  y(a > 0) = 1;                            // written to depends
  nll += y.head(CppAD::Integer(a)).sum();  // length of a part
  while (nll < 10) nll += 1;               // how often
  if (a < 0) error("negative");            // raises an error
  if (a < 0) y.setZero(2);                 // resizes or replaces
  if (a < 0) REPORT(a);                    // does more than assign
  if (isDouble<Type>::value) n++;          // `isDouble`
  for (int i = 0; i < 3; i++) {
    if (a > i) break;  // leaves a loop
    switch (i) {
      case 0:
        if (n) break;  // in the middle of a `case`
        nll += 1;
    }
  }
  return nll;
}
