#include "frontends/python/elementwise.hpp"

#include <cmath>

#include "frontends/python/sites.hpp"

namespace tmbpy::python {
namespace {

// Integers are held as doubles, which are exact up to here.
constexpr double exact_limit = 0x1p53;
// NumPy's have 64 bits, and wrap around here.
constexpr double numpy_limit = 0x1p63;

// A remainder has the sign of the divisor.
double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest == 0 ? std::copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

Real floor_divide(const Real& a, const Real& b) {
  return varies(a, b) || b.value() == 0 ? floor(a / b) : floored_quotient(a.value(), b.value());
}

Real remainder(const Real& a, const Real& b) {
  return varies(a, b) ? a - b * floor(a / b) : floored_remainder(a.value(), b.value());
}

double whole_quotient(double a, double b) { return b == 0 ? 0 : floored_quotient(a, b); }
double whole_remainder(double a, double b) { return b == 0 ? 0 : floored_remainder(a, b); }

double whole_power(double a, double b) {
  if (b < 0) fail(ErrorKind::value, "NumPy does not raise integers to negative integer powers. Use a float");
  return std::pow(a, b);
}

template <int direction>
double shift(double a, double count) {
  if (count < 0) fail(ErrorKind::value, "negative shift count");
  return std::floor(a * std::exp2(direction > 0 ? count : -std::min(count, 63.0)));
}

Real either(const Real& a, const Real& b) { return where(a, 1, b); }
Real both(const Real& a, const Real& b) { return where(a, b, 0); }
Real differ(const Real& a, const Real& b) { return 1 - equal(a, b); }

template <class Function>
double on_bits(double a, double b) {
  return static_cast<double>(Function()(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)));
}

double compute_whole(const Rule& rule, double a, double b) {
  const bool is_rounded =
      std::max(std::abs(a), std::abs(b)) > exact_limit && rule.digits != Rule::Digits::leading;
  if (is_rounded && (rule.digits == Rule::Digits::all || std::abs(rule.on_integers(a, b)) <= exact_limit)) {
    fail(ErrorKind::overflow,
         "this %s needs every digit of an integer beyond 2**53, which models do not keep", rule.symbol);
  }
  return rule.on_integers(a, b) + 0.0;  // an integer has no -0
}

using Kind = Rule::Kind;
using Digits = Rule::Digits;

}  // namespace

constexpr Rule rules[] = {
    {Operator::add, "+", "add", Kind::arithmetic, ad::operator+, [](double a, double b) { return a + b; },
     Digits::uncancelled, either},
    {Operator::subtract, "-", "subtract", Kind::arithmetic, ad::operator-,
     [](double a, double b) { return a - b; }, Digits::uncancelled},
    {Operator::multiply, "*", "multiply", Kind::arithmetic, guarded_product,
     [](double a, double b) { return a * b; }, Digits::leading, both},
    {Operator::divide, "/", "divide", Kind::arithmetic, guarded_quotient},
    {Operator::floor_divide, "//", "floor_divide", Kind::arithmetic, floor_divide, whole_quotient,
     Digits::all},
    {Operator::remainder, "%", "remainder", Kind::arithmetic, remainder, whole_remainder, Digits::all},
    {Operator::power, "**", "power", Kind::arithmetic, ad::pow, whole_power},
    {Operator::matmul, "@", nullptr, Kind::arithmetic},
    {Operator::left_shift, "<<", nullptr, Kind::arithmetic, nullptr, shift<1>},
    {Operator::right_shift, ">>", nullptr, Kind::arithmetic, nullptr, shift<-1>, Digits::all},
    {Operator::bitwise_and, "&", "bitwise_and", Kind::arithmetic, nullptr, on_bits<std::bit_and<>>,
     Digits::all, both},
    {Operator::bitwise_or, "|", "bitwise_or", Kind::arithmetic, nullptr, on_bits<std::bit_or<>>, Digits::all,
     either},
    {Operator::bitwise_xor, "^", nullptr, Kind::arithmetic, nullptr, on_bits<std::bit_xor<>>, Digits::all,
     differ},
    {Operator::less, "<", "less", Kind::ordering, less},
    {Operator::less_equal, "<=", "less_equal", Kind::ordering, less_equal},
    {Operator::greater, ">", "greater", Kind::ordering, [](auto& a, auto& b) { return less(b, a); }},
    {Operator::greater_equal, ">=", "greater_equal", Kind::ordering,
     [](auto& a, auto& b) { return less_equal(b, a); }},
    {Operator::equal, "==", "equal", Kind::equality, equal},
    {Operator::not_equal, "!=", "not_equal", Kind::equality, differ},
    {Operator::is, "is", nullptr, Kind::identity},
    {Operator::is_not, "is not", nullptr, Kind::identity},
    {Operator::in, "in", nullptr, Kind::membership},
    {Operator::not_in, "not in", nullptr, Kind::membership},
};
static_assert([] {
  for (const Rule& each : rules)
    if (&each != rules + static_cast<int>(each.op)) return false;
  return true;
}());

Type result_type(Operator op, Type dtype) {
  if (is_comparison(op)) return Type::boolean;
  if (dtype == Type::real && !rule(op).on_floats) {
    fail(ErrorKind::type, "%s does not apply to floats. %s", symbol(op),
         op == Operator::bitwise_xor ? "For a power, write **" : "Put each comparison in parentheses");
  }
  if (dtype == Type::boolean && op == Operator::subtract)
    fail(ErrorKind::type, "NumPy does not subtract booleans. Use ^ or .astype(int)");
  return std::max(dtype, rule(op).on_booleans   ? Type::boolean
                         : rule(op).on_integers ? Type::integer
                                                : Type::real);
}

Real compute(Operator op, Type dtype, const Real& a, const Real& b) {
  const Rule& how = rule(op);
  if (dtype == Type::boolean && how.on_booleans) return how.on_booleans(a, b);
  if (dtype != Type::real && how.on_integers && !varies(a, b))
    return compute_whole(how, a.value(), b.value());
  if (how.on_floats) return how.on_floats(a, b);
  return compute_whole(how, fixed_value(a, "taken as bits"), fixed_value(b, "taken as bits"));
}

Value operate_elementwise(Operator op, const Value& a, const Value& b) {
  const Value values[] = {a, b};
  const Operands operands(values, 2);
  const Type dtype = operands.common_dtype(), result = result_type(op, dtype);
  return operands.map(result, [&](const Real* x) {
    const Real y = compute(op, dtype, x[0], x[1]);
    if (result == Type::integer && std::abs(y.value()) > numpy_limit) {
      fail(ErrorKind::overflow, "this %s overflows NumPy's integers. Use floats", symbol(op));
    }
    return y;
  });
}

Real exposed(const Real& x) { return without_guard(as_observed(x)); }
Real is_nan(const Real& x) { return 1 - equal(as_observed(x), as_observed(x)); }

Operands::Operands(const Value* values, int count) : values_(values), count_(count) {
  for (int k = 0; k < count; ++k) {
    if (values[k].is_number()) continue;
    const bool is_array = values[k].type == Type::array;
    if (!is_array) made_.reserve(count);
    arrays_[k] = is_array ? &array_of(values[k]) : &made_.emplace_back(as_array(values[k]));
    const Dims& shape = arrays_[k]->shape;
    if (shape != shape_) shape_ = shape_.size() == 0 ? shape : broadcast_shapes(shape_, shape);
    gives_array_ = true;
  }
}

Type Operands::common_dtype() const {
  Type common = Type::boolean;
  for (int k = 0; k < count_; ++k) common = std::max(common, dtype(k));
  return common;
}

void Operands::require_one_of_full_shape(const char* function) const {
  const auto is_full = [this](const Array* array) { return array && array->shape == shape_; };
  if (shape_.size() == 0 || std::any_of(arrays_, arrays_ + count_, is_full)) return;
  std::string shapes;
  for (int k = 0; k < count_; ++k)
    shapes += (k ? ", " : "") + to_string(arrays_[k] ? arrays_[k]->shape : Dims());
  fail(
      ErrorKind::value,
      "the arguments of %s have the shapes %s, and would broadcast to %s, which none of them has. If that is "
      "meant, give one of them that shape with np.broadcast_to",
      function, shapes.c_str(), to_string(shape_).c_str());
}

void Operands::stretch(const Dims& shape) {
  gives_array_ = true;
  shape_ = shape;
}

Value Operands::map_arrays(Type dtype, const std::function<Real(const Real*)>& function) const {
  Array result(dtype, shape_);
  // The common case needs no walk: each operand is one number, or steps evenly along the result.
  std::vector<Array> views;
  std::vector<Array::Walk> walks;
  const Real* firsts[max_operands];  // null where it walks
  Index steps[max_operands] = {};
  for (int k = 0; k < count_; ++k) {
    const Array* array = arrays_[k];
    firsts[k] = array ? array->data : &values_[k].number;
    if (!array || array->rank() == 0) continue;
    steps[k] = array->strides.back();
    if (array->shape == shape_ && (array->rank() == 1 || array->strides == result.strides)) continue;
    firsts[k] = nullptr;
    views.reserve(count_), walks.reserve(count_);
    walks.emplace_back(views.emplace_back(broadcast_to(*array, shape_)));
  }
  struct Blaming {
    Index& element = current_place().element;
    ~Blaming() { element = -1; }
  } blaming;
  Real elements[max_operands];
  for (Index i = 0, size = result.size(); i < size; ++i) {
    if ((i + 1) % elements_per_poll == 0) poll_interrupt();
    Array::Walk* walk = walks.data();
    for (int k = 0; k < count_; ++k) elements[k] = firsts[k] ? firsts[k][i * steps[k]] : (walk++)->take();
    if (result.rank() > 0) blaming.element = i;
    result.data[i] = function(elements);
  }
  return array_or_scalar(std::move(result));
}

}  // namespace tmbpy::python
