// The classes of Python and NumPy, which convert values, test them, and name dtypes.
#include <cstdlib>

#include "frontends/python/array.hpp"
#include "frontends/python/table.hpp"

namespace tmbpy::python {
namespace {

using Instances = Class::Instances;

std::optional<Class> class_of(const Value& x) {
  return x.type == Type::builtin ? x.definition->as_class : std::nullopt;
}

bool is_instance(const Value& x, const Value& kind) {
  if (kind.type == Type::tuple) {
    const Descent descent;
    const auto includes_x = [&](const Value& one) { return is_instance(x, one); };
    return std::any_of(items_of(kind).begin(), items_of(kind).end(), includes_x);
  }
  const std::optional<Class> tested = class_of(kind);
  if (!tested || tested->instances == Instances::unknown)
    fail(ErrorKind::type, "isinstance() can test only for Python's basic types and np.ndarray");
  if (tested->instances == Instances::pythons) return x.type <= tested->type && !x.numpy;  // a bool is an int
  return x.type == tested->type && (x.numpy || tested->instances == Instances::all);
}

Value parse_number(const Value& text, Type dtype) {
  const std::string digits(text_of(text));
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  const bool is_digits = digits.find_first_not_of("+-0123456789") == digits.npos;
  if (digits.empty() || end != digits.c_str() + digits.size() || (dtype == Type::integer && !is_digits)) {
    fail(ErrorKind::value, "could not convert '%s' to %s", digits.c_str(), type_name(Value(dtype)));
  }
  return Value(dtype, value);
}

template <Type dtype>
Value python_number(Value* a) {
  if (a[0].type == Type::text) return parse_number(a[0], dtype);
  const Value x = to_scalar(a[0]);
  return Value(dtype, convert(x.number, x.type, dtype, true));
}

template <Type dtype>
Value numpy_number(Value* a) {
  return array_or_scalar(copy_as(as_array(a[0]), dtype, true));
}

Value truth(Value* a) { return a[0].is_number() ? python_number<Type::boolean>(a) : bool(a[0]); }

Value abstract(Value*) { fail(ErrorKind::type, "in a model this type serves only in isinstance()"); }

template <Type type>
Value sequence(Value* a) {
  return make_object<Sequence>(type, is_omitted(a[0]) ? std::vector<Value>() : collect(a[0]));
}

Value dict(Value* a) { return a[0].is_none() ? a[1] : make_dict({{"**", a[0]}, {"**", a[1]}}); }

Value range(Value* a) {
  if (is_omitted(a[1])) return new_range(0, to_index(a[0]), 1);
  const Index start = to_index(a[0]), stop = to_index(a[1]);
  return new_range(start, stop, to_index(a[2]));
}

Value slice(Value* a) { return is_omitted(a[1]) ? make_slice({None, a[0]}) : make_slice({a[0], a[1], a[2]}); }

Row of_class(const char* names, const char* parameters, Value (*make)(Value*), Class as_class) {
  return {names, parameters, make, OnLabels::passes, as_class};
}

const Rows rows = {
    of_class("builtins.float", "x=0, /", python_number<Type::real>, {Type::real}),
    of_class("builtins.int", "x=0, /", python_number<Type::integer>, {Type::integer, Instances::pythons}),
    of_class("builtins.bool", "x=False, /", truth, {Type::boolean}),
    of_class("builtins.str", "object='', /", [](Value* a) { return new_text(to_string(a[0])); },
             {Type::text}),
    of_class("builtins.tuple", "iterable=..., /", sequence<Type::tuple>, {Type::tuple}),
    of_class("builtins.list", "iterable=..., /", sequence<Type::list>, {Type::list}),
    of_class("builtins.dict", "source=None, /, **items", dict, {Type::dict}),
    of_class("builtins.range", "start, stop=..., step=1, /", range, {Type::range}),
    of_class("builtins.slice", "start, stop=..., step=None, /", slice, {Type::slice}),
    of_class("numpy.float64", "x=0, /", numpy_number<Type::real>, {Type::real, Instances::numpys}),
    of_class("numpy.int64", "x=0, /", numpy_number<Type::integer>, {Type::integer, Instances::numpys}),
    of_class("numpy.int32 numpy.intp", "x=0, /", numpy_number<Type::integer>,
             {Type::integer, Instances::unknown}),
    of_class("numpy.bool", "x=False, /", numpy_number<Type::boolean>, {Type::boolean, Instances::unknown}),
    of_class("numpy.floating", "", abstract, {Type::real, Instances::numpys}),
    of_class("numpy.integer", "", abstract, {Type::integer, Instances::numpys}),
    of_class("numpy.ndarray", "", abstract, {Type::array}),
    {"builtins.isinstance", "object, types, /", [](Value* a) { return Value(is_instance(a[0], a[1])); }},
    {"builtins.callable", "object, /",
     [](Value* a) { return Value(a[0].type == Type::builtin || a[0].type == Type::function); }},
    {"numpy.isscalar", "element",
     [](Value* a) { return Value(a[0].is_number() || a[0].type == Type::text); }},
    {"ndarray.dtype", attribute,
     [](Value* a) { return Value(Type::dtype, static_cast<int>(as_array(a[0]).dtype)); }},
};

}  // namespace

Type to_dtype(const Value& x, Type otherwise) {
  if (x.is_none()) return otherwise;
  if (x.type == Type::dtype) return static_cast<Type>(x.number.value());
  if (class_of(x) && (class_of(x)->type <= Type::real || class_of(x)->type == Type::complex))
    return class_of(x)->type;
  const std::string name = x.type == Type::builtin ? x.definition->name : to_string(x);
  if (name == "float" || name == "float64" || name == "double" || name == "f8") return Type::real;
  if (name == "int" || name == "int64" || name == "int32" || name == "intp" || name == "i8")
    return Type::integer;
  if (name == "bool") return Type::boolean;
  fail(ErrorKind::type, "the dtype %s is not supported. Use float, int or bool", name.c_str());
}

}  // namespace tmbpy::python
