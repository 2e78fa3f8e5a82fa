// Making Series and DataFrames, and their attributes.
#include "frontends/python/pandas/frames.hpp"

#include <cmath>

namespace tmbpy::python {
namespace {

// The codes keep their origin, and copies of them get one without a name.
void note_levels(const Value& codes, const LabelsPointer& levels) {
  std::vector<Origin>& origins = current_run().origins;
  const std::uint16_t origin = array_of(codes).storage->origin;
  if (origin == 0 || origins.size() > std::numeric_limits<std::uint16_t>::max()) return;
  origins[origin].levels = levels;
  origins[origin].of_copies = static_cast<std::uint16_t>(origins.size());
  origins.push_back({"", {}, levels, origins[origin].of_copies});
}

Value as_mixed_table(const Value& columns, const LabelsPointer& rows, const LabelsPointer& names,
                     Index count) {
  const Value table = new_mixed_table(count, rows);
  Index position = 0;
  for (auto& [name, column] : dict_of(columns).entries) {
    const bool is_named = names && names->kind == Labels::Kind::plain && names->size() == length(columns);
    const bool is_series = column.type == Type::array && array_of(column).rank() == 1;
    dict_of(table).slot(is_named ? names->at(position++) : name) =
        is_series ? new_labelled(array_of(column), {{rows}}) : std::move(column);
  }
  return table;
}

Value row_labels(const Value& x) {
  const LabelsPointer& rows = labels_of(x, 0);
  return rows ? rows->all() : counting(extent(x, 0));
}

Value column_names(const Value& table) {
  return table.type == Type::dict ? table.call("keys") : labels_of(table, 1)->all();
}

Value transposed_table(const Value& table) {
  const Labelled& given = labelled_of(table);
  if (!given.axes[0]) return new_array(transposed(given.array));
  const Value gaps = given.gaps.is_none() ? None : given.gaps.attribute("T");
  return new_labelled(transposed(given.array),
                      {{given.axes[1], given.axes[0]}, gaps, {}, given.is_parameter, true});
}

Value named_rows(Value* a) {
  if (!is_table(a[0])) fail(ErrorKind::attribute, "'%s' object has no method 'itertuples'", type_name(a[0]));
  std::vector<Value> names, columns, rows;
  if (a[1]) {
    const LabelsPointer& labels = labels_of(a[0], 0);
    names.push_back("Index"_s);
    columns.push_back(labels && labels->kind != Labels::Kind::plain ? None : row_labels(a[0]));
  }
  for (const Value& name : collect(column_names(a[0]))) {
    const Index k = static_cast<Index>(names.size()) - bool(a[1]);
    const bool is_usable = a[0].type != Type::dict || dict_of(a[0]).entries[k].second.type != Type::unbound;
    columns.push_back(is_usable ? unlabelled(pick(a[0], 1, k)) : None);
    names.push_back(name.type == Type::text ? name : new_text("_" + std::to_string(names.size())));
  }
  const Value fields = new_tuple(std::move(names));
  for (Index k = 0; k < extent(a[0], 0); ++k) {
    // As a text, what a model cannot have fails wherever a number is needed.
    std::vector<Value> items;
    for (const Value& column : columns) items.push_back(column.is_none() ? "not a number"_s : column[k]);
    rows.push_back(new_named_tuple(fields, std::move(items)));
  }
  return iterate(new_list(std::move(rows)));
}

// labelled_attribute() comes first for those that have labels.
Value needs_labels(Value*) {
  fail(ErrorKind::attribute, "an array has no labels, unlike a Series or DataFrame");
}

const Rows members = {
    {"ndarray.itertuples dict.itertuples", "self, /, index=True", named_rows},
    {"ndarray.loc ndarray.at ndarray.index ndarray.columns", attribute, needs_labels},
};

}  // namespace

Value new_labelled(Array array, Labelling labelling) {
  return make_object<Labelled>(Type::array, std::move(array), std::move(labelling));
}

Value new_mixed_table(Index row_count, LabelsPointer rows) {
  return make_object<MixedTable>(Type::dict, row_count, std::move(rows));
}

Value unlabelled(const Value& x) { return is_labelled(x) ? new_array(array_of(x)) : x; }

bool is_table(const Value& x) {
  return is_mixed_table(x) || (is_labelled(x) && array_of(x).rank() == 2 && !labelled_of(x).is_parameter);
}

const LabelsPointer& labels_of(const Value& x, int axis) {
  return x.type == Type::dict ? mixed_table_of(x).rows : labelled_of(x).axes[axis];
}

Index extent(const Value& x, int axis) {
  return x.type != Type::dict ? array_of(x).shape[axis] : axis == 0 ? mixed_table_of(x).row_count : length(x);
}

Value gaps_of(const Value& x) {
  if (x.type != Type::array || array_of(x).dtype != Type::real) return None;
  const Array& array = array_of(x);
  const Value known = is_labelled(x) ? labelled_of(x).gaps : None;
  const Array flags = known.is_none() ? Array(Type::boolean, {}) : copy_as(array_of(known), Type::boolean);
  std::optional<Array> gaps;
  Index position = 0;
  for (const Real& element : array) {
    if (std::isnan(element.value()) &&
        (!element.depends_on_parameters() || (!known.is_none() && flags.data[position].value() != 0))) {
      if (!gaps) gaps.emplace(Type::boolean, array.shape);
      gaps->data[position] = 1;
    }
    ++position;
  }
  return gaps ? new_array(*gaps) : None;
}

bool is_of_pandas_2(const Labelled& x) {
  const auto& [rows, columns] = x.axes;
  return rows && !x.is_parameter && (rows->is_of_pandas_2 || (columns && columns->is_of_pandas_2));
}

void require_no_view(const Labelled& x, const Value& source, long unseen) {
  if (!is_of_pandas_2(x)) return;
  if (source.type == Type::array && array_of(source).storage == x.array.storage)
    unseen += array_of(source).data != x.array.data;
  if (x.array.storage.use_count() > 1 + unseen) {
    fail(ErrorKind::value,
         "this shares memory with another Series, DataFrame or array, and versions of pandas disagree on "
         "whether a change to one changes both. Take the part as a .copy(), or upgrade to pandas 3");
  }
}

Value with_input_labels(const std::string& name, Value value) {
  const InputLabels* given = current_run().context.labels(name);
  if (!given) return value;
  const auto read = [&](const auto& keys) { return keys ? std::make_shared<Labels>(name, *keys) : nullptr; };
  const LabelsPointer rows = given->axes.size() > 0 ? read(given->axes[0]) : nullptr;
  const LabelsPointer columns = given->axes.size() > 1 ? read(given->axes[1]) : nullptr;
  if (given->row_count && value.type == Type::dict)
    return as_mixed_table(value, rows, columns, *given->row_count);
  if (value.type != Type::array) return value;
  if (given->levels) note_levels(value, read(given->levels));
  // A model that simulates may have drawn data of another shape.
  const Array& array = array_of(value);
  if (given->axes.empty() || array.rank() != 1 + bool(columns) || (rows && rows->size() != array.shape[0]))
    return value;
  Labelling labelling{{rows, columns}};
  labelling.is_parameter = given->is_parameter;
  std::vector<Type> types;
  for (const Input::Kind kind : given->column_kinds) types.push_back(dtype_of(kind));
  if (!types.empty()) labelling.column_types = std::make_shared<std::vector<Type>>(std::move(types));
  return new_labelled(array, std::move(labelling));
}

Value iterated_part(const Value& x) {
  if (!is_table(x)) return unlabelled(x);
  return labels_of(x, 0) ? column_names(x) : unlabelled(x).attribute("T");  // polars gives the columns
}

Value searched_part(const Value& x) {
  if (is_table(x)) return column_names(x);
  return labels_of(x, 0) && !labelled_of(x).is_parameter ? row_labels(x) : unlabelled(x);
}

Value labelled_attribute(const Value& x, std::string_view name) {
  if (name == "loc" || name == "at") return new_indexer(x, Lookup::label);
  if (name == "iloc" || name == "iat") return new_indexer(x, Lookup::position);
  if (name == "index") return row_labels(x);
  if (x.type == Type::array && name == "T") return array_of(x).rank() == 1 ? x : transposed_table(x);
  if (!is_table(x)) return None;
  if (name == "columns") return column_names(x);
  if (name == "shape") return new_tuple({extent(x, 0), extent(x, 1)});
  const bool is_of_series = name == "cat" || name == "codes" || name == "categories";
  return !is_of_series && find_member(x, name, true) ? None : x[operator""_s(name.data(), name.size())];
}

}  // namespace tmbpy::python
