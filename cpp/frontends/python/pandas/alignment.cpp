// Operators and library functions on Series and DataFrames.
//
// pandas pairs elements by label. Where labels are the same but for their order, so does a model. Where they
// differ, pandas would fill in NaN that a sum then skips, which nobody means, and the model fails instead.
#include <numeric>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/pandas/frames.hpp"

namespace tmbpy::python {
namespace {

constexpr const char* by_position = "To pair them by position, write .to_numpy() after each";

[[noreturn]] void refuse_order(const Labels& a, const Labels& b) {
  fail(ErrorKind::value,
       "%s and %s have the same labels in different orders, and are not aligned here. Give them one order "
       "with .reindex() before the fit. %s",
       a.describe().c_str(), b.describe().c_str(), by_position);
}

// The order that the result takes where those of the operands differ.
enum class Order { sorted, first, refused };

LabelsPointer common_labels(const LabelsPointer& a, const LabelsPointer& b, Order order) {
  if (!a || !b || *a == *b) return a ? a : b;
  if (!a->is_permutation_of(*b)) refuse_to_align(*a, *b);
  if (order == Order::first) return a;
  if (order == Order::refused || !a->is_sortable || !b->is_sortable) refuse_order(*a, *b);
  std::vector<Index> positions(a->size());
  std::iota(positions.begin(), positions.end(), 0);
  std::sort(positions.begin(), positions.end(), [&](Index i, Index j) { return a->keys[i] < a->keys[j]; });
  return std::make_shared<Labels>(*a, positions);
}

// A parameter is a plain array beside data with other labels.
void drop_foreign_parameters(std::vector<Value>& operands) {
  const auto last_labels = [](const Value& x) { return labels_of(x, array_of(x).rank() - 1); };
  for (Value& x : operands) {
    for (const Value& other : operands) {
      if (!is_labelled(x) || !labelled_of(x).is_parameter || !is_labelled(other)) continue;
      const LabelsPointer a = last_labels(x), b = last_labels(other);
      if (!a || !b || !(*a == *b || a->is_permutation_of(*b))) x = unlabelled(x);
    }
  }
}

// Aligns the operands, and labels what `apply` makes of their arrays. A Series goes along a table's columns.
template <class Apply>
Value elementwise(std::vector<Value> operands, Order order, const Apply& apply) {
  drop_foreign_parameters(operands);
  int rank = 0;
  for (const Value& x : operands) rank = std::max(rank, is_labelled(x) ? array_of(x).rank() : 0);
  const auto for_each_axis = [&](const auto& visit) {
    for (Value& x : operands) {
      for (int axis = 0; is_labelled(x) && axis < array_of(x).rank(); ++axis)
        visit(x, axis, rank - array_of(x).rank() + axis);
    }
  };
  Labelling labelling;
  labelling.is_parameter = true;
  Dims shape = Dims::repeated(rank, 0);
  for_each_axis([&](Value& x, int axis, int common) {
    labelling.axes[common] = common_labels(labelling.axes[common], labels_of(x, axis), order);
    labelling.is_parameter &= labelled_of(x).is_parameter;
    shape[common] = extent(x, axis);
  });
  for_each_axis([&](Value& x, int axis, int common) { x = reindexed(x, axis, labelling.axes[common]); });
  std::vector<Value> plain;
  for (const Value& x : operands) plain.push_back(unlabelled(x));
  const Value result = apply(plain);
  if (rank == 0 || result.type != Type::array || array_of(result).shape != shape) return result;
  for (const Value& x : operands) {
    const Value gaps = gaps_of(x);
    if (gaps.is_none()) continue;
    const Value spread = new_array(broadcast_to(array_of(gaps), shape));
    labelling.gaps = labelling.gaps.is_none() ? spread : labelling.gaps | spread;
  }
  return new_labelled(array_of(result), std::move(labelling));
}

// The inner labels are matched, and the outer ones stay.
Value matrix_product(Value a, Value b) {
  const auto rank = [](const Value& x) { return is_labelled(x) ? array_of(x).rank() : 0; };
  if (rank(a) && rank(b)) {
    const LabelsPointer inner = labels_of(a, rank(a) - 1), other = labels_of(b, 0);
    const bool is_loose = labelled_of(a).is_parameter || labelled_of(b).is_parameter;
    if (inner && other && !(is_loose && !inner->is_permutation_of(*other)))
      b = reindexed(b, 0, common_labels(inner, other, Order::first));
  }
  const Value result = operate(Operator::matmul, unlabelled(a), unlabelled(b));
  const bool has_rows = rank(a) == 2, has_columns = rank(b) == 2;
  if (result.type != Type::array || (!has_rows && !has_columns) || array_of(result).rank() > 2) return result;
  const Array& array = array_of(result);
  Labelling labelling{{has_rows ? labels_of(a, 0) : labels_of(b, 1)}};
  labelling.is_parameter =
      (!has_rows || labelled_of(a).is_parameter) && (!has_columns || labelled_of(b).is_parameter);
  if (array.rank() == 2) {
    labelling.axes[0] = has_rows ? labels_of(a, 0) : Labels::counting(array.shape[0]);
    labelling.axes[1] = has_columns ? labels_of(b, 1) : Labels::counting(array.shape[1]);
    if (labelling.is_parameter || !labelling.axes[0]) return result;
  }
  if (const Value gaps = gaps_of(a); has_rows && array.rank() == 1 && !gaps.is_none())
    labelling.gaps = gaps.call("any", {1});
  return new_labelled(array, std::move(labelling));
}

// The arguments of a call, which may be changed before they are passed on.
struct Given {
  // The argument at that position or with that keyword, which is added if it was left out.
  Value& argument(std::size_t position, std::string_view keyword, const Value& otherwise) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (keywords[k].empty() ? k == position : keywords[k] == keyword) return values[k];
    }
    keywords.push_back(keyword);
    return values.emplace_back(otherwise);
  }
  // On plain arrays, with `first` for the first argument if it is given.
  Value call(const Value& first = None) const {
    std::vector<Value> arrays;
    std::vector<Passed> passed;
    for (const Value& value : values) arrays.push_back(unlabelled(value));
    if (!first.is_none()) arrays[0] = first;
    for (std::size_t k = 0; k < values.size(); ++k) passed.push_back({keywords[k], &arrays[k]});
    return plain(passed.data(), static_cast<Index>(passed.size()));
  }

  Value call_aligned(Order order) {
    return elementwise(values, order, [this](const std::vector<Value>& arrays) {
      values = arrays;
      return call();
    });
  }

  const Call& plain;
  std::vector<std::string_view> keywords = {};
  std::vector<Value> values = {};
};

// Sums and their like pass over what is missing. Running ones leave it missing.
Value fold_series(const Given& given, OnLabels kind, const Value& series) {
  const Value values = unlabelled(series), gaps = gaps_of(series);
  if (gaps.is_none()) return given.call(values);
  const Value present = builtin("numpy.nonzero")(~gaps)[0], folded = given.call(values[present]);
  if (kind != OnLabels::runs) return kind == OnLabels::locates ? present[folded] : folded;
  const Value result = values.call("copy");
  result.at(present) = folded;
  return result;
}

// The methods of a DataFrame work down its columns, and its .var() and .std() divide by n - 1.
Value fold(Given given, std::string_view name, OnLabels kind, bool is_method) {
  const Value x = given.values[0];
  const Labelled& labelled = labelled_of(x);
  if (labelled.is_parameter) return given.call();
  if (is_method && kind == OnLabels::spreads) given.argument(2, "ddof", 1);
  const bool runs = kind == OnLabels::runs;
  if (labelled.array.rank() == 1) {
    const Value result = fold_series(given, kind, x);
    return runs ? with_labels_of(x, result) : result;
  }
  Value& axis = given.argument(1, "axis", is_method ? 0 : None);
  if (runs && axis.is_none()) axis = 0;
  const std::string_view verb = name.substr(name.find('.') + 1);
  if (axis.is_none() && is_of_pandas_2(labelled) &&
      (kind == OnLabels::spreads || verb == "sum" || verb == "prod")) {
    fail(
        ErrorKind::value,
        "versions of pandas disagree on whether this is of each column of a DataFrame or of all of it. Write "
        "axis=0 for the first, or .to_numpy() after the DataFrame for the second");
  }
  const Value gaps = gaps_of(x);
  if (!is_whole(axis)) {
    const bool skips = !gaps.is_none() && axis.is_none() && kind != OnLabels::locates;
    return given.call(skips ? unlabelled(x)[~gaps] : None);
  }
  const int kept = 1 - to_axis(to_index(axis), 2);
  Value result;
  if (gaps.is_none()) {
    result = given.call();
  } else {
    axis = 0;  // of each lane
    std::vector<Value> lanes;
    for (Index k = 0; k < extent(x, kept); ++k) lanes.push_back(fold_series(given, kind, pick(x, kept, k)));
    const Array stacked = as_array(new_list(std::move(lanes)));
    result = new_array(kept == 1 ? transposed(stacked) : stacked);
  }
  if (runs) return with_labels_of(x, result);
  return array_of(result).rank() == 1 ? new_labelled(array_of(result), {{labelled.axes[kept]}}) : result;
}

// Pairing by position cannot be meant for rows that are in different orders. In a product, it is the last
// axis of one argument that meets the rows of the next.
void require_one_order(const std::vector<Value>& values, bool is_product) {
  LabelsPointer rows;
  for (const Value& value : values) {
    if (!is_labelled(value) || !labels_of(value, 0)) continue;
    const LabelsPointer& own = labels_of(value, 0);
    if (rows && !(*rows == *own) && rows->is_permutation_of(*own)) refuse_order(*rows, *own);
    rows = is_product ? labels_of(value, array_of(value).rank() - 1) : own;
  }
}

void require_codes_are_levels(const Value& x) {
  const Labels* levels = levels_of(x);
  if (!levels || !levels->has_numbers || levels->kind != Labels::Kind::plain ||
      levels->numbers().are_positions)
    return;
  fail(ErrorKind::type,
       "the Categorical %s has numbers for levels, but a model holds its codes. Write .cat.codes for those, "
       "or pass the numbers themselves as data",
       levels->describe().c_str());
}

}  // namespace

void refuse_to_align(const Labels& a, const Labels& b) {
  fail(ErrorKind::value,
       "pandas pairs values by label, and the labels of %s do not match those of %s one to one. %s",
       a.describe().c_str(), b.describe().c_str(), by_position);
}

Value with_labels_of(const Value& x, Value result) {
  return is_labelled(x) ? elementwise({x}, Order::first, [&](const auto&) { return result; }) : result;
}

Value operate_labelled(Operator op, const Value& a, const Value& b) {
  if (op == Operator::matmul) return matrix_product(a, b);
  return elementwise({a, b}, is_comparison(op) ? Order::refused : Order::sorted,
                     [op](const std::vector<Value>& x) { return operate(op, x[0], x[1]); });
}

Value operate_labelled_in_place(Operator op, const Value& a, const Value& b) {
  if (!is_labelled(a)) return with_labels_of(b, in_place(op, {a, unlabelled(b)}));
  if (op == Operator::matmul) return matrix_product(a, b);
  // A part that nothing else holds, as in table["x"] += 1, is about to be assigned to its whole anyway.
  if (array_of(a).rank() == 1) require_no_view(labelled_of(a), b, a.object->references == 1);
  const Value result =
      elementwise({a, b}, Order::first, [op](const auto& x) { return operate(op, x[0], x[1]); });
  if (!is_labelled(result)) return result;
  labelled_of(a).array = array_of(result);
  static_cast<Labelling&>(labelled_of(a)) = labelled_of(result);
  return a;
}

Value call_labelled(std::string_view name, OnLabels labels, bool is_method, const Passed* arguments,
                    Index count, const Call& plain) {
  Given given{plain};
  for (Index k = 0; k < count; ++k) {
    given.keywords.push_back(arguments[k].keyword);
    given.values.push_back(*arguments[k].value);
  }
  const Value x = given.values[0];
  // NumPy hands some work to pandas only if the first argument is labelled.
  const bool leads = is_labelled(x) && given.keywords[0].empty();
  switch (labels) {
    case OnLabels::passes:
    case OnLabels::drops:
      break;
    case OnLabels::dots:
    case OnLabels::multiplies:
      if ((is_method || labels == OnLabels::multiplies) && count == 2 && as_array(given.values[1]).rank() > 0)
        return matrix_product(x, given.values[1]);
      [[fallthrough]];
    case OnLabels::pairs:
      require_one_order(given.values, labels != OnLabels::pairs);
      break;
    case OnLabels::converts:
      require_codes_are_levels(x);
      [[fallthrough]];
    case OnLabels::aligns:
      return given.call_aligned(Order::sorted);
    case OnLabels::clips:
      return is_labelled(x) ? given.call_aligned(Order::first) : given.call();
    case OnLabels::equates:
    case OnLabels::orders:
    case OnLabels::searches:
      if (count == 2) put_in_codes(given.values[0], given.values[1], labels == OnLabels::orders);
      return labels == OnLabels::searches ? given.call() : given.call_aligned(Order::sorted);
    case OnLabels::reduces:
    case OnLabels::spreads:
    case OnLabels::locates:
    case OnLabels::runs:
      return leads ? fold(given, name, labels, is_method) : given.call();
    case OnLabels::transposes:
      return leads && count == 1 ? x.attribute("T") : given.call();
    case OnLabels::takes:
      if (leads && is_table(x))
        fail(ErrorKind::type, "take() is not supported for a DataFrame. Write .iloc[...]");
      [[fallthrough]];
    case OnLabels::rearranges:
      if (leads && array_of(x).rank() == 1 && extent(x, 0) > 1 && !labelled_of(x).is_parameter)
        return pick(x, 0, given.call(counting(extent(x, 0))));
  }
  return given.call();
}

}  // namespace tmbpy::python
