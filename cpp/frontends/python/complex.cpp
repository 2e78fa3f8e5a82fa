#include "frontends/python/complex.hpp"

#include <cfloat>
#include <cmath>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::python {
namespace {

// Most models have none, and so need not search their lists.
thread_local Index complex_count = 0;

struct ComplexObject : Object {
  ComplexObject(Array real, Array imaginary) : parts{std::move(real), std::move(imaginary)} {
    ++complex_count;
  }
  ~ComplexObject() override { --complex_count; }
  Array parts[2];
};

Value part_of(const Value& x, bool is_imaginary) {
  if (x.type == Type::complex)
    return array_or_scalar(static_cast<ComplexObject*>(x.object)->parts[is_imaginary]);
  if (is_sequence(x) && involves_complex(x)) {
    std::vector<Value> items;
    for (const Value& item : items_of(x)) items.push_back(part_of(item, is_imaginary));
    return make_object<Sequence>(x.type, std::move(items));
  }
  if (!is_imaginary || !is_numeric(x)) return x;
  if (!is_sequence(x)) return array_or_scalar(Array(as_array(x).dtype, shape_of(x)));
  std::vector<Value> zeros;  // the items may differ in shape
  for (const Value& item : items_of(x)) zeros.push_back(part_of(item, true));
  return make_object<Sequence>(x.type, std::move(zeros));
}

Value numpy(const char* name, Arguments arguments) {
  return builtin((std::string("numpy.") + name).c_str())(arguments);
}

// With NumPy's rules of arithmetic.
Value numeric(const Value& x) { return x.type == Type::sparse ? x : array_or_scalar(as_array(x)); }

// Of any product that is linear in each factor.
Value multiply(Operator op, const Value& a, const Value& b) {
  const auto times = [&](bool left, bool right) {
    return operate(op, numeric(part_of(a, left)), numeric(part_of(b, right)));
  };
  if (!involves_complex(a)) return new_complex(times(0, 0), times(0, 1));
  if (!involves_complex(b)) return new_complex(times(0, 0), times(1, 0));
  return new_complex(times(0, 0) - times(1, 1), times(0, 1) + times(1, 0));
}

Value squared_size(const Value& z) {
  const Value x = numeric(real_part(z)), y = numeric(imaginary_part(z));
  return x * x + y * y;
}

Value power(const Value& z, const Value& exponent) {
  const double n =
      exponent.is_number() && !exponent.number.depends_on_parameters() ? exponent.number.value() : 0.25;
  if (n == 0.5) return complex_sqrt(z);
  if (n != std::floor(n) || std::abs(n) > largest_index) {
    const Value is_zero = squared_size(z) == 0;
    const Value result = complex_exp(operate_complex(Operator::multiply, exponent, complex_log(z)));
    return numpy("where", {is_zero, numpy("power", {0.0, real_part(exponent)}), result});
  }
  if (n < 0) return 1 / power(z, -n);
  if (n == 0) return new_complex(numpy("ones_like", {real_part(z)}), 0);
  if (n == 1) return z.call("copy");
  const Value half = power(z, std::floor(n / 2));
  return std::fmod(n, 2) == 0 ? half * half : half * half * z;
}

}  // namespace

Value new_complex(const Value& real, const Value& imaginary) {
  const Array x = as_array(real), y = as_array(imaginary);
  const Dims shape = broadcast_shapes(x.shape, y.shape);
  const auto full = [&](const Array& part) {
    return part.dtype == Type::real && part.shape == shape ? part
                                                           : copy_as(broadcast_to(part, shape), Type::real);
  };
  return make_object<ComplexObject>(Type::complex, full(x), full(y));
}

Value real_part(const Value& x) { return part_of(x, false); }

Value imaginary_part(const Value& x) { return part_of(x, true); }

bool involves_complex(const Value& x) {
  if (x.type == Type::builtin) return x.definition->as_class && x.definition->as_class->type == Type::complex;
  if (x.type == Type::dtype) return to_dtype(x, Type::real) == Type::complex;
  if (complex_count == 0 || !is_sequence(x)) return x.type == Type::complex;
  const Descent descent;
  return std::any_of(items_of(x).begin(), items_of(x).end(), involves_complex);
}

Value as_real(const Value& x) {
  const Value parts[] = {real_part(x), imaginary_part(x)};
  return Operands(parts, 2).map(Type::real, [](const Real* z) {
    if (std::abs(z[1].value()) > 0 && raises_on(z[1]))
      fail(ErrorKind::type, "a real number is needed here, but this is complex. Take its .real, or abs()");
    // Unlike a test for 0, this comparison is not tied.
    return linalg::nan_where(less(DBL_TRUE_MIN, z[1] * z[1]), z[0],
                             "a complex number where a real one is needed (take its .real, or abs())");
  });
}

Value operate_complex(Operator op, const Value& a, const Value& b) {
  const auto on = [&](Operator how, bool is_imaginary) {
    return operate(how, numeric(part_of(a, is_imaginary)), numeric(part_of(b, is_imaginary)));
  };
  switch (op) {
    case Operator::add:
    case Operator::subtract:
      return new_complex(on(op, false), on(op, true));
    case Operator::multiply:
    case Operator::matmul:
      return multiply(op, a, b);
    case Operator::divide:
      if (!involves_complex(b)) return multiply(op, a, b);
      return multiply(op, multiply(Operator::multiply, a, numpy("conj", {b})), squared_size(b));
    case Operator::power:
      return power(new_complex(real_part(a), imaginary_part(a)), b);
    case Operator::equal:
      return on(op, false) & on(op, true);
    case Operator::not_equal:
      return on(op, false) | on(op, true);
    default:
      if (rule(op).kind != Rule::Kind::ordering) return operate(op, as_real(a), as_real(b));
      return numpy("where", {on(Operator::equal, false), on(op, true), on(op, false)});
  }
}

Value complex_abs(const Value& z) { return numpy("sqrt", {squared_size(z)}); }

Value complex_exp(const Value& z) {
  const Value size = numpy("exp", {real_part(z)}), angle = imaginary_part(z);
  return new_complex(size * numpy("cos", {angle}), size * numpy("sin", {angle}));
}

Value complex_log(const Value& z) {
  return new_complex(numpy("log", {squared_size(z)}) / 2, numpy("angle", {z}));
}

// The larger part comes without cancellation, and the other from it.
Value complex_sqrt(const Value& z) {
  const Value x = real_part(z), y = imaginary_part(z), is_right = x >= 0;
  const Value larger = numpy("sqrt", {(complex_abs(z) + numpy("abs", {x})) / 2});
  const Value other = numpy("where", {larger == 0, 0.0, y / (2 * larger)}),
              side = numpy("copysign", {1.0, y});
  return new_complex(numpy("where", {is_right, larger, side * other}),
                     numpy("where", {is_right, other, side * larger}));
}

}  // namespace tmbpy::python
