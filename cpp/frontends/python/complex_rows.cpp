// What the rows of the table mean for complex numbers. The functions that are written over them follow.
#include <cfloat>

#include "frontends/python/complex.hpp"
#include "frontends/python/elementwise.hpp"

namespace tmbpy::python {
namespace {

using Meaning = std::function<Value(const Definition& row, Value* arguments)>;

bool is_complex_dtype(const Value& x) {
  return (x.type == Type::builtin || x.type == Type::dtype) && involves_complex(x);
}

// The row, with that part of each argument whose bit is set. A complex dtype is float there.
Value on_part(const Definition& row, const Value* given, unsigned split, Value (*part)(const Value&)) {
  std::vector<Value> arguments(given, given + row.signature.size());
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (is_complex_dtype(arguments[k])) {
      arguments[k] = builtin("builtins.float");
    } else if (split >> k & 1) {
      arguments[k] = part(arguments[k]);
    }
  }
  return row.implementation(arguments.data());
}

// For a row that only moves and adds the elements of those arguments.
Meaning by_parts(unsigned split) {
  return [split](const Definition& row, Value* a) {
    const auto is_real_dtype = [](const Value& x) {
      return (x.type == Type::builtin || x.type == Type::dtype) && !involves_complex(x);
    };
    if (std::any_of(a, a + row.signature.size(), is_real_dtype)) return row.implementation(a);
    if (row.changes && a[0].type != Type::complex) return row.implementation(a);
    const Value real = on_part(row, a, split, real_part), imaginary = on_part(row, a, split, imaginary_part);
    return row.changes ? None : new_complex(real, imaginary);
  };
}

Value of_real_part(const Definition& row, Value* a) { return on_part(row, a, 1, real_part); }

Value made_complex(const Definition& row, Value* a) { return new_complex(of_real_part(row, a), 0); }

Meaning of_one(Value (*function)(const Value&)) {
  return [function](const Definition&, Value* a) { return function(builtin("numpy.asarray")(a[0])); };
}

Meaning of_operator(Operator op, bool is_outer = false) {
  return [=](const Definition&, Value* a) {
    if (is_outer) {
      const Dims shape = shape_of(real_part(a[0])) + Dims::repeated(shape_of(real_part(a[1])).size(), 1);
      a[0] = builtin("numpy.reshape")({a[0], to_tuple(shape)});
    }
    return operate_complex(op, a[0], a[1]);
  };
}

// cos z or sin z, from exp(i z) and its reciprocal.
template <bool is_sine>
Value wave(const Value& z) {
  const Value unit = new_complex(0, 1), up = complex_exp(unit * z), down = complex_exp(-unit * z);
  return is_sine ? (up - down) / (2 * unit) : (up + down) / 2;
}

Value exp_less_one(const Value& z) {
  const Value x = real_part(z), y = imaginary_part(z), half = builtin("numpy.sin")(y / 2);
  return new_complex(builtin("numpy.expm1")(x) * builtin("numpy.cos")(y) - 2 * half * half,
                     imaginary_part(complex_exp(z)));
}

// By the rule for a sum, which does not overflow.
Value hyperbolic_tangent(const Value& z) {
  const Value a = builtin("numpy.tanh")(real_part(z)), b = builtin("numpy.tan")(imaginary_part(z));
  return new_complex(a, b) / new_complex(1, a * b);
}

// The elements along an axis, or all of them, as the last axis.
Value lanes_of(const Value& z, const Value& axis) {
  return axis.is_none() ? builtin("numpy.ravel")(z) : builtin("internal.axes_last")({z, axis});
}

// For each element, how many come before it along the axis: by the real part, and then by the imaginary.
Value ranks_of(const Value& z, const Value& axis) {
  const Value lanes = lanes_of(z, axis), all = make_slice({None, None});
  const Value ranks = (lanes[{Ellipsis, None, all}] < lanes[{Ellipsis, all, None}]).call("sum", {-1});
  if (axis.is_none()) return ranks;
  const int rank = shape_of(ranks).size(), place = to_axis(to_index(axis), rank);
  Dims order;
  for (int k = 0; k < rank; ++k) order.push_back(k == place ? rank - 1 : k - (k > place));
  return ranks.call("transpose", {to_tuple(order)});
}

Value by_ranks(const Definition& row, Value* a) { return a[0] = ranks_of(a[0], a[1]), row.implementation(a); }

// Combines the elements along an axis, for a row with a reduction's arguments.
Meaning folding(Value (*combine)(const Value& total, const Value& element)) {
  return [combine](const Definition& row, Value* a) {
    if (a[3] || !a[4].is_none() || !a[5].is_none()) return row.implementation(a);
    const Value lanes = lanes_of(a[0], a[1]);
    Value total = lanes[{Ellipsis, 0}].call("copy");
    for (Index k = 1; k < shape_of(lanes).back(); ++k) total = combine(total, lanes[{Ellipsis, k}]);
    return total;
  };
}

template <Operator is_better>
Value better(const Value& total, const Value& element) {
  return builtin("numpy.where")({operate(is_better, element, total), element, total});
}

Value sort_vector(const Definition& row, Value* a) {
  if (shape_of(real_part(a[0])).size() != 1) return row.implementation(a);
  return builtin("numpy.asarray")(a[0])[builtin("numpy.argsort")(a[0])];
}

// Python's max(z) or min(z) of one vector.
Meaning choosing(const char* numpys) {
  return [numpys](const Definition& row, Value* a) {
    return is_omitted(a[1]) && a[3].is_none() ? builtin(numpys)(a[0]) : row.implementation(a);
  };
}

// The real matrix [X -Y; Y X] acts as X + iY does, and its first half of columns tell the result.
Value embedded(const Value& z) {
  const Value join = builtin("numpy.concatenate"), x = real_part(z), y = imaginary_part(z);
  return join(
      {new_list({join({new_list({x, builtin("numpy.negative")(y)}), -1}), join({new_list({y, x}), -1})}),
       -2});
}

Value from_stacked(const Value& x, Index columns) {
  const Dims shape = shape_of(x);
  const Index rows = shape[shape.size() - 2] / 2;
  const Value left = make_slice({None, columns});
  return new_complex(x[{Ellipsis, make_slice({None, rows}), left}],
                     x[{Ellipsis, make_slice({rows, None}), left}]);
}

Value of_matrix(const Definition& row, Value* a) {
  a[0] = embedded(a[0]);
  return from_stacked(row.implementation(a), shape_of(a[0]).back() / 2);
}

Value solve(const Definition& row, Value* a) {
  const Value b = builtin("numpy.asarray")(a[1]);
  if (shape_of(b).size() == 1) return a[1] = b[{Ellipsis, None}], solve(row, a)[{Ellipsis, 0}];
  a[0] = embedded(a[0]);
  a[1] = builtin("numpy.concatenate")({new_list({real_part(b), imaginary_part(b)}), -2});
  return from_stacked(row.implementation(a), shape_of(b).back());
}

// By a row's name, less numpy., ndarray. or internal. before it.
const std::unordered_map<std::string, Meaning>& meanings() {
  static const auto& known = *[] {
    auto* all = new std::unordered_map<std::string, Meaning>;
    const auto add = [&](std::initializer_list<const char*> names, const Meaning& meaning) {
      for (const char* name : names) (*all)[name] = meaning;
    };
    add({"array",        "asarray",
         "asanyarray",   "ascontiguousarray",
         "copy",         "reshape",
         "ravel",        "flatten",
         "transpose",    "T",
         "mT",           "concatenate",
         "broadcast_to", "strided_view",
         "axes_last",    "cumsum",
         "negative",     "round",
         "around",       "zeros_like",
         "empty_like"},
        by_parts(1));
    add({"sum", "add.reduce"}, by_parts(0b10001));
    add({"where"}, by_parts(0b110));
    add({"full"}, by_parts(0b10));
    add({"full_like", "fill"}, by_parts(0b11));
    add({"add.at"}, by_parts(0b101));
    add({"zeros", "empty", "ones", "ones_like", "eye", "arange"}, made_complex);
    add({"shape", "ndim", "size", "isscalar"}, of_real_part);
    add({"astype"}, [](const Definition& row, Value* a) {
      return involves_complex(a[1]) ? by_parts(1)(row, a) : of_real_part(row, a);
    });
    add({"dtype"},
        [](const Definition&, Value*) { return Value(Type::dtype, static_cast<int>(Type::complex)); });
    add({"item", "tolist"}, [](const Definition& row, Value* a) {
      if (shape_of(a[0]).size() == 0) return a[0];
      return row.name == "ndarray.tolist" ? new_list(collect(a[0])) : by_parts(1)(row, a);
    });
    for (const Rule& each : rules) {
      if (!each.ufunc) continue;
      add({each.ufunc}, of_operator(each.op));
      add({(each.ufunc + std::string(".outer")).c_str()}, of_operator(each.op, true));
    }
    add({"matmul", "linalg.matmul"}, of_operator(Operator::matmul));
    add({"abs", "absolute", "builtins.abs"}, of_one(complex_abs));
    add({"exp"}, of_one(complex_exp));
    add({"log"}, of_one(complex_log));
    add({"sqrt"}, of_one(complex_sqrt));
    add({"cos"}, of_one(wave<false>));
    add({"sin"}, of_one(wave<true>));
    add({"tan"}, of_one([](const Value& z) { return wave<true>(z) / wave<false>(z); }));
    add({"cosh"}, of_one([](const Value& z) { return wave<false>(z * new_complex(0, 1)); }));
    add({"sinh"},
        of_one([](const Value& z) { return wave<true>(z * new_complex(0, 1)) * new_complex(0, -1); }));
    add({"tanh"}, of_one(hyperbolic_tangent));
    add({"expm1"}, of_one(exp_less_one));
    add({"log1p"}, of_one([](const Value& z) { return complex_log(z + 1); }));
    add({"square"}, of_one([](const Value& z) { return z * z; }));
    add({"isnan", "isinf", "isfinite"}, [](const Definition& row, Value* a) {
      const Value real = of_real_part(row, a), imaginary = on_part(row, a, 1, imaginary_part);
      return row.name == "numpy.isfinite" ? real & imaginary : real | imaginary;
    });
    add({"argmax", "argmin", "argsort"}, by_ranks);
    add({"sort"}, [](const Definition& row, Value* a) {
      return row.changes ? row.implementation(a), None : sort_vector(row, a);
    });
    add({"max", "amax"}, folding(better<Operator::greater>));
    add({"min", "amin"}, folding(better<Operator::less>));
    add({"prod"}, folding([](const Value& total, const Value& element) { return total * element; }));
    add({"builtins.max"}, choosing("numpy.max"));
    add({"builtins.min"}, choosing("numpy.min"));
    add({"linalg.inv", "scipy.linalg.inv", "scipy.linalg.expm"}, of_matrix);
    add({"linalg.solve"}, solve);
    return all;
  }();
  return known;
}

Value as_numbers(const Value& x) { return is_sequence(x) ? builtin("numpy.asarray")(x) : x; }

Value conjugate(Value* a) {
  const Value z = as_numbers(a[0]);
  return z.type == Type::complex ? new_complex(+real_part(z), -imaginary_part(z)) : z.call("copy");
}

Value construct(Value* a) {
  if (involves_complex(a[0]) || involves_complex(a[1])) return a[0] + a[1] * new_complex(0, 1);
  return new_complex(a[0], a[1]);
}

// Whether it is close is a matter of the parameters, so the result is of use only where it is.
Value real_if_close(Value* a) {
  const Value z = as_numbers(a[0]), imaginary = imaginary_part(z);
  if (z.type != Type::complex) return z;
  const Value is_close = builtin("numpy.abs")(imaginary) < (a[1] > 1 ? a[1] * DBL_EPSILON : a[1]);
  return new_complex(+real_part(z), builtin("numpy.where")({is_close, 0.0, imaginary}));
}

const auto real = [](Value* a) { return real_part(as_numbers(a[0])); };
const auto imaginary = [](Value* a) { return imaginary_part(as_numbers(a[0])); };

const Rows rows = {
    {"builtins.complex numpy.complex128", "real=0, imag=0", construct, OnLabels::passes,
     Class{Type::complex}},
    {"numpy.real", "val", real},
    {"numpy.imag", "val", imaginary},
    {"ndarray.real", attribute, real},
    {"ndarray.imag", attribute, imaginary},
    {"numpy.conj numpy.conjugate ndarray.conj ndarray.conjugate", "x, /", conjugate},
    {"numpy.angle", "z", [](Value* a) { return builtin("numpy.arctan2")({imaginary(a), real(a)}); }},
    {"numpy.isreal", "x", [](Value* a) { return imaginary(a) == 0; }},
    {"numpy.iscomplex", "x", [](Value* a) { return imaginary(a) != 0; }},
    {"numpy.iscomplexobj", "x", [](Value* a) { return Value(involves_complex(a[0])); }},
    {"numpy.real_if_close", "a, tol=100", real_if_close},
};

}  // namespace

Value call_on_complex(const Definition& definition, Value* arguments) {
  std::string_view name = definition.name;
  for (const std::string_view root : {"numpy.", "ndarray.", "internal."})
    if (name.substr(0, root.size()) == root) name.remove_prefix(root.size());
  const auto found = meanings().find(std::string(name));
  return found == meanings().end() ? definition.implementation(arguments)
                                   : found->second(definition, arguments);
}

}  // namespace tmbpy::python
