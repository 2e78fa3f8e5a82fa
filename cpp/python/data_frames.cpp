#include "python/data_frames.hpp"

#include "python/run.hpp"

namespace tmbpy::python {
namespace {

// A dict whose keys are the names of the columns.
const Value& header_of(const Value& table) {
  return table.type == Type::dict ? table : static_cast<ArrayObject*>(table.object)->columns;
}

Value picked_rows(const Value& column, const Value& index, const Value& rows) {
  if (column.type == Type::array) return column[index];
  if (column.type == Type::unbound) {  // which cannot be copied, since that is reading it
    Value unusable(Type::unbound);
    unusable.characters = column.characters;
    return unusable;
  }
  std::vector<Value> picked;
  for (const Value& row : collect(rows)) picked.push_back(column[row]);
  return new_list(std::move(picked));
}

Value table_rows(const Value& table, const Value& index) {
  if (table.type == Type::array) return as_table(new_array(array_of(table))[index], header_of(table));
  const Value rows = builtin("numpy.arange")(dict_of(table).table_rows)[index];
  const Value part = new_dict();
  dict_of(part).table_rows = length(rows);
  for (const auto& [name, column] : dict_of(table).entries) {
    dict_of(part).set(name, None);
    dict_of(part).entries.back().second = picked_rows(column, index, rows);
  }
  return part;
}

Value named_rows(Value* a) {
  if (!is_table(a[0])) fail(ErrorKind::attribute, "'%s' object has no method 'itertuples'", type_name(a[0]));
  const bool has_index = bool(a[1]);
  std::vector<Value> names, columns, rows;
  if (has_index) names.push_back("Index"_s);
  for (const auto& [name, content] : dict_of(header_of(a[0])).entries) {
    names.push_back(name);
    const bool is_usable = content.type != Type::unbound;
    columns.push_back(is_usable ? new_list(collect(table_columns(a[0], name))) : None);
  }
  const Value fields = new_tuple(std::move(names));
  for (Index k = 0, count = to_index(builtin("builtins.len")(a[0])); k < count; ++k) {
    // As texts, what a model cannot have fails wherever a number is needed.
    std::vector<Value> items(has_index, "the label of a row, which models do not keep"_s);
    for (const Value& column : columns) items.push_back(column.is_none() ? "not a number"_s : column[k]);
    rows.push_back(builtin("internal.named_tuple")({fields, new_tuple(std::move(items))}));
  }
  return builtin("builtins.iter")(new_list(std::move(rows)));
}

const Rows rows = {
    {"ndarray.itertuples dict.itertuples", "self, /, index=True", named_rows},
    {"internal.as_column", "a", [](Value* a) { return made_like(a[0], Likeness::column); }},
    {"internal.is_table", "a", [](Value* a) { return Value(is_table(a[0])); }},
    {"internal.is_column", "a", [](Value* a) { return Value(is_like(a[0], Likeness::column)); }},
    {"internal.require_axis", "a, method", [](Value* a) { return require_axis(a[0], to_text(a[1])), None; }},
};

}  // namespace

bool is_table(const Value& x) {
  return x.type == Type::dict ? dict_of(x).table_rows >= 0 : is_like(x, Likeness::table);
}

Value as_table(Value matrix, Value columns) {
  // The user's own data may have a name that ends in .columns.
  if (matrix.type != Type::array || array_of(matrix).rank() != 2 || columns.type != Type::dict ||
      length(columns) != array_of(matrix).shape[1])
    return matrix;
  static_cast<ArrayObject*>(matrix.object)->columns = std::move(columns);
  return made_like(std::move(matrix), Likeness::table);
}

Value table_columns(const Value& table, const Value& key) {
  if (key.type == Type::list) {
    const Value header = new_dict();
    std::vector<Value> columns;
    for (const Value& name : items_of(key)) {
      const Array column = as_array(table_columns(table, name));
      dict_of(header).set(name, Value(column.dtype, 0));
      columns.push_back(new_array(column));
    }
    const Value matrix = new_array(transposed(as_array(new_list(std::move(columns)))));
    return length(header) == length(key) ? as_table(matrix, header) : matrix;
  }
  const Dict& header = dict_of(header_of(table));
  const Value& entry = header.get(key);
  if (table.type == Type::dict) return made_like(entry, Likeness::column);
  Array column = subarray(transposed(array_of(table)), static_cast<Index>(header.positions.at(key)));
  column.dtype = entry.type;
  return made_like(new_array(column), Likeness::column);
}

Value table_part(const Value& table, const Value& index) {
  if (index.type == Type::text ||
      (index.type == Type::list && index && items_of(index)[0].type == Type::text))
    return table_columns(table, index);
  const bool is_mask =
      index.type == Type::array && array_of(index).dtype == Type::boolean && array_of(index).rank() == 1;
  return is_mask || index.type == Type::slice ? table_rows(table, index) : None;
}

void require_axis(const Value& owner, std::string_view method) {
  if (!is_table(owner)) return;
  for (const char* name :
       {"sum", "prod", "mean", "var", "std", "min", "max", "any", "all", "cumsum", "cumprod"}) {
    if (method != name) continue;
    fail(ErrorKind::type,
         "pandas and NumPy disagree on what .%s() of a table means. Write .%s(axis=0) for each column, or "
         ".to_numpy().%s() for all the numbers",
         name, name, name);
  }
}

}  // namespace tmbpy::python
