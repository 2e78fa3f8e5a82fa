// Structs, R's lists, functors, and functions that read the inputs themselves.
#include <TMB.hpp>

template <class Type>
struct matrices_t : vector<matrix<Type>> {
  matrices_t(SEXP x) {
    (*this).resize(LENGTH(x));
    for (int i = 0; i < LENGTH(x); i++) (*this)(i) = asMatrix<Type>(VECTOR_ELT(x, i));
  }
};

template <class Type>
struct survey_t {
  vector<Type> catches;
  vector<int> index;
  int size;
  Type effort = 1;
  survey_t(SEXP x) {
    catches = asVector<Type>(getListElement(x, "catches"));
    index = asVector<int>(getListElement(x, "index"));
    size = INTEGER(getListElement(x, "size"))[0];
    SEXP given = getListElement(x, "effort");
    if (!Rf_isNull(given)) effort = REAL(given)[0];
  }
};

template <class Type>
class stock {
 public:
  vector<Type> numbers;
  Type rate, deaths;
  int years;

  stock(vector<Type> numbers, Type rate) : numbers(numbers), rate(rate), deaths(0), years(0) {}
  stock(int ages) : numbers(ages), rate(0.5), deaths(0), years(0) { numbers.fill(1); }
  Type total() const { return numbers.sum(); }
  void step();
};

template <class Type>
void stock<Type>::step() {
  Type rate = exp(-this->rate);
  if (rate < 0.7) deaths += total();
  for (int i = 0; i < numbers.size(); i++) numbers(i) *= rate;
  years++;
}

template <class Type>
Type next_year(stock<Type> fish) {
  fish.step();
  return fish.total();
}

template <class Type>
struct bell {
  typedef Type Scalar;
  Type centre, width;
  Scalar operator()(Scalar x) { return exp(-pow((x - centre) / width, 2)) / (2 + sin(x)); }
};

template <class Type>
struct bowl {
  const vector<Type>& slopes;
  bowl(const vector<Type>& given) : slopes(given) {}
  Type operator()(const vector<Type>& x) { return (exp(x) + x * x - slopes * x).sum() + x(0) * x(1); }
};

template <class Type>
struct doubler {
  vector<Type>& x;
  doubler(vector<Type>& given) : x(given) {}
  void operator()() { x = x * 2; }
};

template <class Type>
void double_it(vector<Type>& x) {
  doubler<Type> twice(x);
  twice();
}

template <class Type>
struct prior {
  static prior<Type>* instance;
  static prior<Type>* get() { return instance; }
  Type centre;
};

template <class Type>
prior<Type>* prior<Type>::instance = new prior<Type>();

double cube_root(double x) {
  double root = 1;
  while (fabs(root * root * root - x) > 1e-14) root = (2 * root + x / (root * root)) / 3;
  return root;
}

TMB_ATOMIC_VECTOR_FUNCTION(cube_root, 1,
                           ty[0] = cube_root(tx[0]);  // by Newton's method
                           , px[0] = py[0] / (3 * ty[0] * ty[0]);)

template <class Type>
Type cube_root(Type x) {
  CppAD::vector<Type> tx(1);
  tx[0] = x;
  return cube_root(tx)[0];
}

#undef TMB_OBJECTIVE_PTR
#define TMB_OBJECTIVE_PTR obj

template <class Type>
Type fishery(objective_function<Type>* obj) {
  DATA_STRUCT(designs, matrices_t);
  DATA_STRUCT(survey, survey_t);
  PARAMETER(rate);
  PARAMETER_VECTOR(b);
  vector<Type> start = designs(1) * b;
  stock<Type> fish(start, rate), young(2);
  stock<Type> unfished = fish;
  start(0) = 0;
  while (fish.years < survey.size) fish.step();
  young.step();
  Type nll = next_year(fish) + fish.deaths + young.deaths + cube_root(1 + rate);
  survey.catches(0) += 1;
  for (int i = 0; i < survey.size; i++)
    nll += survey.effort * survey.catches(i) * fish.numbers(survey.index(i));
  double_it(start);
  auto scaled = [=](int age) { return rate * b(age); };
  auto penalise = [&](const auto& x, int age) -> void {
    nll += x * scaled(age);
    start(age) -= 1;
  };
  for (int age = 0; age < 2; age++) penalise(rate, age = age);
  REPORT(unfished.numbers) REPORT(fish.numbers) REPORT(start);
  if (isDouble<Type>::value) {
    Type left = young.total();
    REPORT(left);
  }
  return nll;
}

template <class Type>
Type solvers(objective_function<Type>* obj) {
  DATA_VECTOR(knots);
  DATA_SPARSE_MATRIX(S);
  PARAMETER_VECTOR(b);
  PARAMETER(width);
  bell<Type> curve = {b(0), width};
  vector<Type> areas(3);
  areas << romberg::integrate(curve, Type(-1), b(1) + 3, 5, 3), gauss_kronrod::integrate(curve),
      gauss_kronrod::integrate(curve, Type(0), width, gauss_kronrod::control(50, 1e-7, 1e-9));

  bowl<Type> f(b);
  vector<Type> start(3), mode(3);
  vector<Type> least = newton::Newton(f, start), slopes = autodiff::gradient(f, b);
  auto wave = [&](Type x) { return sin(x * width); };
  areas(0) += romberg::integrate(wave, Type(0), Type(1), 3, 1);
  Type marginal = newton::Laplace(f, mode);

  vector<Type> heights = sin(knots * width), points = b * 9;
  tmbutils::splinefun<Type> cubic(knots, heights), natural(knots, heights, 2);
  vector<Type> splined = cubic(points) + natural(points) + cubic(width);

  vector<Type> ends(2);
  ends << -1, 2;
  matrix<Type> table = knots.matrix() * knots.head(4).matrix().transpose();
  tmbutils::interpol2D<Type> map(table, ends, ends, tmbutils::interpol2D_config<Type>(1.5));

  Eigen::SparseMatrix<Type> Q = S * -width;
  Q.coeffRef(0, 1) += 0.5;
  sparse_matrix_exponential::config<Type> settings;
  settings.trace = false;
  settings.normalize = true;
  sparse_matrix_exponential::expm_generator<Type> exact(Q, settings);
  sparse_matrix_exponential::expm_series<Type> series(Q, Type(4), settings);
  vector<Type> moved = exact(exp(b)) + series(b);

  vector<std::complex<Type>> signal(3);
  for (int i = 0; i < 3; i++) signal(i) = std::complex<Type>(b(i), width * i);
  vector<std::complex<Type>> spectrum = atomic::fft(signal, true);
  vector<Type> waves = (spectrum * signal.conjugate()).imag();

  REPORT(areas) REPORT(least) REPORT(slopes) REPORT(mode) REPORT(splined) REPORT(moved) REPORT(waves);
  return areas.sum() + least.prod() + slopes.prod() + marginal + splined.sum() + map(b(0), b(1)) +
         moved.prod() + waves(1);
}

#undef TMB_OBJECTIVE_PTR
#define TMB_OBJECTIVE_PTR this

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(model);
  prior<Type>* only = prior<Type>::get();
  only->centre = 2;
  if (model == "fishery") return fishery(this);
  return only->centre + solvers(this);
}
