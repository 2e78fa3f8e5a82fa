// What TMB lets a template do: take plain numbers from parameters, round its options, and loop as it likes.
#include <TMB.hpp>

template <class Type>
struct options_t {
  vector<int> all;
  options_t(SEXP x) { all = asVector<int>(getListElement(x, "all")); }
};

template <class Type>
Type linked(Type x, int link) {
  if (link == 0) return x;
  else if (link == 1) return exp(x);
}

template <class Type>
Type positive_square(Type x) {
  if (x > 0) return x * x;
}
TMB_ATOMIC_VECTOR_FUNCTION(square, 1, ty[0] = positive_square(tx[0]);, px[0] = 2 * tx[0] * py[0];)
TMB_ATOMIC_VECTOR_FUNCTION(squares, 2, ty[0] = ty[1] = positive_square(tx[0]);, px[0] = 2 * tx[0] * (py[0] + py[1]);)

double series(int terms) {
  double total = 0;
  for (int i = 1; i != terms; i++)
    for (int j = 1; j != terms; j++) total += 1.0 / (1.0 + 1.0 * i * i) / (1.0 + 1.0 * j * j);
  return total;
}

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  DATA_SCALAR(edge);
  PARAMETER(a);
  PARAMETER_VECTOR(u);
  Type nll = ((u - a) * (u - a)).sum() / 2;

  if (what == "asDouble") nll += a * a * (asDouble(exp(a)) > 1);
  if (what == "asDouble of effects")
    for (int i = 0; i < u.size(); i++) nll += a * a * (asDouble(exp(u(i) + a) * log(2 + a)) > 0);
  for (int i = 0; i < u.size(); i++) {
    if (what == "cube") nll += (u(i) > 0 ? 1 : -1) * u(i) * u(i) * u(i);
    if (what == "kink") nll += u(i) > 0 ? u(i) : -u(i);
  }
  if (what == "less") nll += exp(a) < edge ? a : a + 1;
  if (what == "Integer") nll += a + CppAD::Integer(exp(a) / edge);

  if (what == "option" || what == "index" || what == "reported") {
    DATA_STRUCT(options, options_t);
    REPORT(options.all);
    if (what == "option") nll += a * options.all(0);
    if (what == "index") nll += u(options.all(0)) * u(options.all(0));
    if (what == "reported") REPORT(10 + options.all(0));
  }
  if (what == "link") nll += linked(a, CppAD::Integer(edge));
  if (what == "atomic") nll += square(CppAD::vector<Type>(std::vector<Type>{a}))[0];
  if (what == "atomic of two") nll += squares(CppAD::vector<Type>(std::vector<Type>{a}))[1];
  if (what == "multinomial") {
    vector<Type> counts(2), shares(2);
    counts << edge, 3 * edge;
    shares << a, 1 - a;
    nll -= dmultinom(counts, shares, true);
  }

  int terms = edge < 2e9 ? CppAD::Integer(edge) : -1;
  if (what == "for") nll += series(terms);
  if (what == "static") {
    static double once = series(terms);
    nll += once;
  }
  if (what == "while") {
    std::vector<double> kept;
    while (terms) kept = std::vector<double>(100, std::exp(1.0));
  }
  if (what == "goto") {
  again:
    if (terms) goto again;
  }
  if (what == "densities") do nll += dtweedie(Type(1), Type(1), Type(0.01), Type(1.5)); while (terms);
  if (what == "print") for (int i = 0; i < 20000; i++) Rprintf("line %d\n", i), REprintf("line %d\n", i);
  return nll;
  REPORT(u);
}
