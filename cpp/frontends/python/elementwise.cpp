#include "frontends/python/elementwise.hpp"

#include <cmath>

#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "record/guards.hpp"

namespace tmbpy::python {
namespace {

// Integers are held as doubles, which are exact up to here.
constexpr double exact_limit = 0x1p53;

bool varies(const Real& a, const Real& b) { return a.depends_on_parameters() || b.depends_on_parameters(); }

// A remainder has the sign of the divisor.
double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest == 0 ? std::copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  const double rest = std::fmod(a, b);
  return std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

double compute_whole(Operator op, double a, double b) {
  const auto bits = [](double x) { return static_cast<std::int64_t>(x); };
  const bool is_rounded = std::abs(a) > exact_limit || std::abs(b) > exact_limit;
  switch (op) {
    case Operator::add:
    case Operator::subtract: {
      const double sum = op == Operator::add ? a + b : a - b;
      if (is_rounded && std::abs(sum) <= exact_limit) break;
      return sum;
    }
    case Operator::multiply:
      return a * b;
    case Operator::power:
      if (b < 0)
        fail(ErrorKind::value, "NumPy does not raise integers to negative integer powers. Use a float");
      return std::pow(a, b);
    case Operator::left_shift:
    case Operator::right_shift:
      if (b < 0) fail(ErrorKind::value, "negative shift count");
      if (op == Operator::left_shift) return a * std::exp2(b);
      [[fallthrough]];
    default:
      if (is_rounded) break;
      if (op == Operator::right_shift)
        return static_cast<double>(bits(a) >> std::min<std::int64_t>(bits(b), 63));
      if (op == Operator::bitwise_and) return static_cast<double>(bits(a) & bits(b));
      if (op == Operator::bitwise_or) return static_cast<double>(bits(a) | bits(b));
      if (op == Operator::bitwise_xor) return static_cast<double>(bits(a) ^ bits(b));
      return b == 0 ? 0 : op == Operator::remainder ? floored_remainder(a, b) : floored_quotient(a, b);
  }
  fail(ErrorKind::overflow, "this %s needs every digit of an integer beyond 2**53, which models do not keep",
       symbol(op));
}

Real compute_masks(Operator op, const Real& a, const Real& b) {
  if (op == Operator::bitwise_xor) return 1 - equal(a, b);
  return op == Operator::multiply || op == Operator::bitwise_and ? where(a, b, 0) : where(a, 1, b);
}

Real compare(Operator op, const Real& a, const Real& b) {
  switch (op) {
    case Operator::less:
      return less(a, b);
    case Operator::less_equal:
      return less_equal(a, b);
    case Operator::greater:
      return less(b, a);
    case Operator::greater_equal:
      return less_equal(b, a);
    case Operator::equal:
      return equal(a, b);
    default:
      return 1 - equal(a, b);
  }
}

}  // namespace

const char* symbol(Operator op) {
  static const char* const symbols[] = {"+",  "-",  "*",  "/",  "//",     "%",  "**",    "@",
                                        "<<", ">>", "&",  "|",  "^",      "<",  "<=",    ">",
                                        ">=", "==", "!=", "is", "is not", "in", "not in"};
  return symbols[static_cast<int>(op)];
}

Type result_type(Operator op, Type dtype) {
  if (op >= Operator::less) return Type::boolean;
  if (op == Operator::divide) return Type::real;
  if (dtype == Type::real && op >= Operator::left_shift) {
    fail(ErrorKind::type, "%s does not apply to floats. %s", symbol(op),
         op == Operator::bitwise_xor ? "For a power, write **" : "Put each comparison in parentheses");
  }
  if (dtype != Type::boolean) return dtype;
  if (op == Operator::subtract)
    fail(ErrorKind::type, "NumPy does not subtract booleans. Use ^ or .astype(int)");
  const bool is_logical = op == Operator::add || op == Operator::multiply || op >= Operator::bitwise_and;
  return is_logical ? Type::boolean : Type::integer;
}

Real compute(Operator op, Type dtype, const Real& a, const Real& b) {
  if (op >= Operator::less) return compare(op, a, b);
  if (dtype != Type::real && op != Operator::divide) {
    if (result_type(op, dtype) == Type::boolean) return compute_masks(op, a, b);
    if (!varies(a, b)) return compute_whole(op, a.value(), b.value()) + 0.0;  // an integer has no -0
  }
  switch (op) {
    case Operator::add:
      return a + b;
    case Operator::subtract:
      return a - b;
    case Operator::multiply:
      return guarded_product(a, b);
    case Operator::divide:
      return guarded_quotient(a, b);
    case Operator::power:
      return pow(a, b);
    case Operator::floor_divide:
      return varies(a, b) || b.value() == 0 ? floor(a / b) : floored_quotient(a.value(), b.value());
    case Operator::remainder:
      return varies(a, b) ? a - b * floor(a / b) : floored_remainder(a.value(), b.value());
    default:
      return compute_whole(op, fixed_value(a, "taken as bits"), fixed_value(b, "taken as bits"));
  }
}

Value operate_elementwise(Operator op, const Value& a, const Value& b) {
  const Value values[] = {a, b};
  const Operands operands(values, 2);
  const Type dtype = operands.common_dtype(), result = result_type(op, dtype);
  return operands.map(result, [&](const Real* x) {
    const Real y = compute(op, dtype, x[0], x[1]);
    if (result == Type::integer && std::abs(y.value()) > 0x1p63) {
      fail(ErrorKind::overflow, "this %s overflows NumPy's integers. Use floats", symbol(op));
    }
    return y;
  });
}

Real is_nan(const Real& x) { return 1 - equal(as_observed(x), as_observed(x)); }

// A comparison with NaN is false, so the second operand needs a test only if it can be NaN.
Real maximum(const Real& a, const Real& b) {
  if (b.depends_on_parameters() && !a.depends_on_parameters()) return maximum(b, a);
  return where(less(a, b), b, where(equal(b, b), a, b));
}

Real minimum(const Real& a, const Real& b) {
  if (b.depends_on_parameters() && !a.depends_on_parameters()) return minimum(b, a);
  return where(less(b, a), b, where(equal(b, b), a, b));
}

Operands::Operands(const Value* values, int count) : values_(values), count_(count) {
  if (!std::all_of(values, values + count, [](const Value& x) { return x.is_number(); })) make_arrays();
}

void Operands::make_arrays() {
  arrays_.reserve(count_);
  for (int k = 0; k < count_; ++k) {
    shape_ = broadcast_shapes(shape_, arrays_.emplace_back(as_array(values_[k])).shape);
  }
}

Type Operands::common_dtype() const {
  Type common = Type::boolean;
  for (int k = 0; k < count_; ++k) common = std::max(common, dtype(k));
  return common;
}

void Operands::require_one_of_full_shape(const char* function) const {
  const auto is_full = [this](const Array& array) { return array.shape == shape_; };
  if (arrays_.empty() || std::any_of(arrays_.begin(), arrays_.end(), is_full)) return;
  std::string shapes;
  for (const Array& array : arrays_) shapes += (shapes.empty() ? "" : ", ") + to_string(array.shape);
  fail(
      ErrorKind::value,
      "the arguments of %s have the shapes %s, and would broadcast to %s, which none of them has. If that is "
      "meant, give one of them that shape with np.broadcast_to",
      function, shapes.c_str(), to_string(shape_).c_str());
}

void Operands::stretch(const Dims& shape) {
  if (arrays_.empty()) make_arrays();
  shape_ = shape;
}

Value Operands::map_arrays(Type dtype, const std::function<Real(const Real*)>& function) const {
  Array result(dtype, shape_);
  // The common case needs no walk: each operand is one number, or is laid out as the result is.
  std::vector<Array> views;
  std::vector<Array::Walk> walks;
  Index steps[max_operands];
  for (int k = 0; k < count_; ++k) {
    const Array& array = arrays_[k];
    const bool is_aligned = array.shape == shape_ && array.strides == result.strides;
    steps[k] = array.rank() == 0 ? 0 : is_aligned ? 1 : -1;
    if (steps[k] >= 0) continue;
    views.reserve(count_);
    walks.emplace_back(views.emplace_back(broadcast_to(array, shape_)));
  }
  struct Blaming {
    Index& element = current_place().element;
    ~Blaming() { element = -1; }
  } blaming;
  Real elements[max_operands];
  for (Index i = 0, size = result.size(); i < size; ++i) {
    if (i % 1024 == 1023) poll_interrupt();
    Array::Walk* walk = walks.data();
    for (int k = 0; k < count_; ++k)
      elements[k] = steps[k] < 0 ? (walk++)->take() : arrays_[k].data[i * steps[k]];
    if (result.rank() > 0) blaming.element = i;
    result.data[i] = function(elements);
  }
  return array_or_scalar(std::move(result));
}

}  // namespace tmbpy::python
