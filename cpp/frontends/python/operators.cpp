// Python's operators, for every pair of types.
#include <cmath>

#include "base/memory.hpp"
#include "frontends/python/complex.hpp"
#include "frontends/python/elementwise.hpp"
#include "frontends/python/pandas/pandas.hpp"
#include "record/guards.hpp"

namespace tmbpy::python {
namespace {

using Kind = Rule::Kind;

// Python's own numbers raise where NumPy's give NaN or infinity, and its booleans are integers but to &, |
// and ^.
Value operate_python_numbers(Operator op, const Value& a, const Value& b) {
  Type dtype = std::max(a.type, b.type);
  if (rule(op).on_floats || !rule(op).on_booleans) dtype = std::max(dtype, Type::integer);
  const double x = a.number.value(), y = b.number.value();
  if (op == Operator::power && y < 0) dtype = Type::real;
  const Type type = result_type(op, dtype);
  const bool divides = op == Operator::divide || op == Operator::floor_divide || op == Operator::remainder;
  if (((divides && y == 0) || (op == Operator::power && x == 0 && y < 0)) && raises_on(a.number, b.number)) {
    fail(ErrorKind::zero_division, "division by zero");
  }
  const Real result = compute(op, dtype, a.number, b.number);
  if (!std::isfinite(result.value()) && (op == Operator::power || type == Type::integer) &&
      std::isfinite(x) && std::isfinite(y) && raises_on(a.number, b.number)) {
    if (std::isinf(result.value())) fail(ErrorKind::overflow, "the result of %s is too large", symbol(op));
    fail(ErrorKind::value, "%g ** %g is a complex number. Make the base complex, if that is meant", x, y);
  }
  return Value(type, result);
}

bool is_identical(const Value& a, const Value& b) {
  if (a.type == Type::unbound || b.type == Type::unbound) type_name(a), type_name(b);
  if (a.type != b.type) return false;
  if (a.type > Type::unbound) return a.object == b.object;
  if (a.type == Type::builtin) return a.definition == b.definition;
  if (a.type == Type::dtype) return a.number.value() == b.number.value();
  if (a.type == Type::text) return text_of(a) == text_of(b);
  if (a.is_number()) return bool(a == b);
  if (a.type != Type::range && a.type != Type::slice) return true;
  return a.steps.start == b.steps.start && a.steps.stop == b.steps.stop && a.steps.step == b.steps.step;
}

bool contains(const Value& container, const Value& item) {
  if (is_labelled(container)) return contains(searched_part(container), item);
  if (container.type == Type::dict) return dict_of(container).find(item) != nullptr;
  if (container.type == Type::text) return text_of(container).find(to_text(item)) != std::string_view::npos;
  if (container.type == Type::array || container.type == Type::complex)
    return bool((container == item).call("any"));
  Value candidate;
  for (Loop loop(container); loop.next(candidate);) {
    if (same_value(candidate, item)) return true;
  }
  return false;
}

// The first items that differ decide, or else the lengths.
Value compare_sequences(Operator op, const Value& a, const Value& b) {
  const Descent descent;
  const std::vector<Value>&left = items_of(a), &right = items_of(b);
  const auto [x, y] = std::mismatch(left.begin(), left.end(), right.begin(), right.end(), same_value);
  if (x == left.end() || y == right.end()) return operate(op, length(a), length(b));
  return rule(op).kind == Kind::equality ? Value(op == Operator::not_equal) : operate(op, *x, *y);
}

bool same_entries(const Dict& a, const Dict& b) {
  const Descent descent;
  return a.entries.size() == b.entries.size() &&
         std::all_of(a.entries.begin(), a.entries.end(), [&](auto& entry) {
           const Value* other = b.find(entry.first);
           return other && same_value(entry.second, *other);
         });
}

Value repeat(const Value& sequence, const Value& times) {
  const Index count = std::max<Index>(to_index(times), 0), size = length(sequence);
  require_memory(sizeof(Value) * static_cast<double>(count) * static_cast<double>(size), "this repetition");
  std::vector<Value> items;
  for (Index k = 0; k < count * size; ++k) items.push_back(sequence[k % size]);
  if (sequence.type == Type::text) return ""_s.call("join", {new_list(std::move(items))});
  return make_object<Sequence>(sequence.type, std::move(items));
}

// Where SciPy's sparse arrays give an array, its sparse matrices give an np.matrix. That has two dimensions
// even as a sum along an axis, and its * and ** are those of matrices.
Value operate_on_arrays(Operator op, const Value& a, const Value& b) {
  const bool is_left = is_like(a, Likeness::numpy_matrix);
  const auto apply = [&] {
    return op == Operator::matmul ? multiply_matrices(a, b) : operate_elementwise(op, a, b);
  };
  if (!is_left && !is_like(b, Likeness::numpy_matrix)) return apply();
  const int rank = array_of(is_left ? a : b).rank(), other = as_array(is_left ? b : a).rank();
  if (rank == 1 ? other > 1 && op != Operator::matmul
                : (op == Operator::multiply && other > 0) || (op == Operator::power && is_left)) {
    fail(ErrorKind::type,
         "an operand of %s comes from a sparse matrix, and SciPy's matrices and arrays disagree on what that "
         "means here. Write %s",
         symbol(op),
         rank == 1 ? "np.ravel(sums), with [:, None] for a column" : "@, or np.asarray around it");
  }
  const Value result = apply();
  const bool stays = result.type == Type::array && (other == 0 || array_of(result).rank() == 2);
  return stays ? made_like(result, Likeness::numpy_matrix) : result;
}

Value operate_objects(Operator op, const Value& a, const Value& b) {
  if (a.type == Type::complex || b.type == Type::complex) return operate_complex(op, a, b);
  if (is_labelled(a) || is_labelled(b)) return operate_labelled(op, a, b);
  const auto repeats = [](const Value& x) { return is_sequence(x) || x.type == Type::text; };
  const auto is_numpy = [](const Value& x) { return x.type == Type::array || (x.is_number() && x.numpy); };
  if (op == Operator::multiply && repeats(a) && b.is_number()) return repeat(a, b);
  if (op == Operator::multiply && repeats(b) && a.is_number()) return repeat(b, a);
  if (a.type == Type::sparse || b.type == Type::sparse) return operate_sparse(op, a, b);
  if ((is_numpy(a) && is_numeric(b)) || (is_numpy(b) && is_numeric(a))) return operate_on_arrays(op, a, b);
  const bool is_alike = a.type == b.type;
  if (is_alike && a.type == Type::text) {
    if (op == Operator::add) return join_text({a, b});
    if (is_comparison(op)) return operate(op, text_of(a).compare(text_of(b)), 0);
  }
  if (is_alike && is_sequence(a)) {
    if (op == Operator::add) return (a.type == Type::list ? make_list : make_tuple)({{"*", a}, {"*", b}});
    if (is_comparison(op)) return compare_sequences(op, a, b);
  }
  if (is_alike && a.type == Type::dict && op == Operator::bitwise_or)
    return make_dict({{"**", a}, {"**", b}});
  const Value& text = a.type == Type::text ? a : b;
  if (text.type == Type::text && (a.type == Type::array || b.type == Type::array)) {
    fail(ErrorKind::type,
         "an array of numbers cannot meet the text %s, though a Categorical can be compared with it",
         to_string(text, true).c_str());
  }
  if (rule(op).kind == Kind::equality) {
    // A dtype equals any spelling of its type.
    if ((a.type == Type::dtype || b.type == Type::dtype) && !a.is_none() && !b.is_none()) {
      return (to_dtype(a, Type::real) == to_dtype(b, Type::real)) == (op == Operator::equal);
    }
    const bool same =
        is_alike && a.type == Type::dict ? same_entries(dict_of(a), dict_of(b)) : is_identical(a, b);
    return same == (op == Operator::equal);
  }
  fail(ErrorKind::type, "unsupported operand types for %s: '%s' and '%s'", symbol(op), type_name(a),
       type_name(b));
}

Value operate_in_place(Operator op, const Value& a, const Value& b) {
  if (a.type == Type::list && op == Operator::add && b.type != Type::array) return a.call("extend", {b}), a;
  if (a.type == Type::array && (is_labelled(a) || is_labelled(b))) return operate_labelled_in_place(op, a, b);
  Value result = operate(op, a, b);
  if (a.type == Type::array) {
    const Array &target = array_of(a), values = as_array(result);
    if (values.dtype > target.dtype) {
      fail(ErrorKind::type, "%s= cannot put %s values into an array of %s. Make the array with dtype=float",
           symbol(op), type_name(Value(values.dtype)), type_name(Value(target.dtype)));
    }
    broadcast_to(values, target.shape);  // unlike an assignment, this may not drop leading axes
    assign(target, result);
  } else if (a.type == Type::complex && shape_of(a).size() > 0) {
    a.at(Ellipsis) = result;
  } else if (a.type == Type::list && result.type == Type::list) {
    items_of(a) = items_of(result);
  } else if (a.type == Type::dict) {
    dict_of(a).update(b);
  } else if (a.type == Type::sparse && (op == Operator::multiply || op == Operator::divide)) {
    assign_sparse(a, sparse_of(result));
  } else {
    return result;
  }
  return a;
}

// The commonest case in a long loop, kept short.
template <Operator op>
Value arithmetic(const Value& a, const Value& b) {
  const bool is_numpy = a.numpy || b.numpy;
  if (std::max(a.type, b.type) != Type::real || (op == Operator::divide && !is_numpy))
    return operate(op, a, b);
  const Real &x = a.number, &y = b.number;
  const Real z = op == Operator::add        ? x + y
                 : op == Operator::subtract ? x - y
                 : op == Operator::multiply ? guarded_product(x, y)
                                            : guarded_quotient(x, y);
  return Value(Type::real, z, is_numpy);
}

// A variable's operand is a copy, as in in_place(), so that its references tell it from a temporary.
template <Operator op>
void update(Value& a, const Value& b) {
  a = a.is_number() ? arithmetic<op>(a, b) : operate_in_place(op, Value(a), b);
}

template <Operator op>
void update(const Element& element, const Value& b) {
  Value a = element.get();
  a = a.is_number() ? arithmetic<op>(a, b) : operate_in_place(op, a, b);
  element = a;
}

Value operate_on_values(Operator op, const Value& a, const Value& b) {
  if (!a.is_number() || !b.is_number() || op == Operator::matmul) return operate_objects(op, a, b);
  return a.numpy || b.numpy ? operate_elementwise(op, a, b) : operate_python_numbers(op, a, b);
}

Type dtype_of(const Value& x) { return x.type == Type::array ? array_of(x).dtype : to_scalar(x).type; }

Implementation of_operator(Operator op) {
  return [op](Value* a) { return operate(op, a[0], a[1]); };
}

const Rows rows = {
    {"operator.add", "a, b, /", of_operator(Operator::add)},
    {"operator.sub", "a, b, /", of_operator(Operator::subtract)},
    {"operator.mul", "a, b, /", of_operator(Operator::multiply)},
    {"operator.truediv", "a, b, /", of_operator(Operator::divide)},
    {"operator.matmul", "a, b, /", of_operator(Operator::matmul)},
    {"builtins.pow operator.pow", "base, exp", of_operator(Operator::power)},
    {"numpy.negative", "x, /", [](Value* a) { return -new_array(as_array(a[0])); }, OnLabels::aligns},
    {"numpy.invert", "x, /", [](Value* a) { return ~new_array(as_array(a[0])); }, OnLabels::aligns},
};

}  // namespace

Value operate(Operator op, const Value& a, const Value& b) {
  const Kind kind = rule(op).kind;
  if (kind == Kind::membership) return contains(b, a) == (op == Operator::in);
  if (kind == Kind::identity) return is_identical(a, b) == (op == Operator::is);
  if (kind == Kind::arithmetic || is_labelled(a) || is_labelled(b) || (!levels_of(a) && !levels_of(b)))
    return operate_on_values(op, a, b);
  Value left = a, right = b;
  put_in_codes(left, right, kind == Kind::ordering);
  return operate_on_values(op, left, right);
}

bool same_value(const Value& a, const Value& b) {
  return (a.type > Type::unbound && is_identical(a, b)) || bool(a == b);
}

Value in_order(Operator op, Items operands) { return operate(op, operands.begin()[0], operands.begin()[1]); }
Value in_place(Operator op, Items operands) {
  return operate_in_place(op, operands.begin()[0], operands.begin()[1]);
}

Value operator+(const Value& a, const Value& b) { return arithmetic<Operator::add>(a, b); }
Value operator-(const Value& a, const Value& b) { return arithmetic<Operator::subtract>(a, b); }
Value operator*(const Value& a, const Value& b) { return arithmetic<Operator::multiply>(a, b); }
Value operator/(const Value& a, const Value& b) { return arithmetic<Operator::divide>(a, b); }
Value operator%(const Value& a, const Value& b) { return operate(Operator::remainder, a, b); }
Value operator&(const Value& a, const Value& b) { return operate(Operator::bitwise_and, a, b); }
Value operator|(const Value& a, const Value& b) { return operate(Operator::bitwise_or, a, b); }
Value operator<(const Value& a, const Value& b) { return operate(Operator::less, a, b); }
Value operator<=(const Value& a, const Value& b) { return operate(Operator::less_equal, a, b); }
Value operator>(const Value& a, const Value& b) { return operate(Operator::greater, a, b); }
Value operator>=(const Value& a, const Value& b) { return operate(Operator::greater_equal, a, b); }
Value operator==(const Value& a, const Value& b) { return operate(Operator::equal, a, b); }
Value operator!=(const Value& a, const Value& b) { return operate(Operator::not_equal, a, b); }
Value Value::power(const Value& b) const { return operate(Operator::power, *this, b); }
Value Value::matmul(const Value& b) const { return operate(Operator::matmul, *this, b); }

void operator+=(Value& a, const Value& b) { update<Operator::add>(a, b); }
void operator-=(Value& a, const Value& b) { update<Operator::subtract>(a, b); }
void operator*=(Value& a, const Value& b) { update<Operator::multiply>(a, b); }
void operator/=(Value& a, const Value& b) { update<Operator::divide>(a, b); }
void Element::operator+=(const Value& b) const { update<Operator::add>(*this, b); }
void Element::operator-=(const Value& b) const { update<Operator::subtract>(*this, b); }
void Element::operator*=(const Value& b) const { update<Operator::multiply>(*this, b); }
void Element::operator/=(const Value& b) const { update<Operator::divide>(*this, b); }

Value operator+(const Value& x) {
  if (x.type == Type::array || x.type == Type::complex) return x.call("copy");
  const Value number = to_scalar(x);
  return number.type == Type::boolean ? number + 0 : number;
}

Value operator-(const Value& x) {
  if (x.type < Type::complex && dtype_of(x) == Type::boolean && (x.numpy || x.type == Type::array))
    fail(ErrorKind::type, "NumPy does not negate booleans. Use ~ or .astype(int)");
  return x * -1;
}

Value operator~(const Value& x) {
  const Type dtype = dtype_of(x);
  if (dtype == Type::real)
    fail(ErrorKind::type, "~ does not apply to floats. Put the comparison in parentheses");
  if (x.type == Type::boolean && !x.numpy) {
    fail(ErrorKind::type, "~ makes -1 or -2 of a Python bool. Write `not`, or np.logical_not");
  }
  return dtype == Type::boolean ? x == false : -1 - x;
}

}  // namespace tmbpy::python
