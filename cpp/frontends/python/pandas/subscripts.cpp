// Subscripts of Series and DataFrames: each label becomes a position, and the positions pick.
//
// Where pandas would raise and only a position can be meant, as in y[-1] or X[i, j], a position is taken.
#include "frontends/python/pandas/frames.hpp"

namespace tmbpy::python {
namespace {

// What .loc and .iloc give.
struct Indexer : Iterator {
  Indexer(Value owner, Lookup lookup) : owner(std::move(owner)), lookup(lookup) {}
  bool next(Value&) override { fail(ErrorKind::type, ".loc and .iloc need a subscript"); }
  Value owner;
  Lookup lookup;
};

const Indexer* indexer_of(const Value& x) {
  return x.type == Type::iterator ? dynamic_cast<Indexer*>(x.object) : nullptr;
}

Value everything() { return make_slice({None, None}); }

bool is_mask(const Value& key) {
  if (key.type == Type::list) return key && items_of(key)[0].type == Type::boolean;
  return key.type == Type::array && array_of(key).dtype == Type::boolean;
}

// The positions that a slice, a mask or an array of positions picks.
std::vector<Index> positions_in(Index size, const Value& index) {
  std::vector<Index> positions;
  if (index.type == Type::slice) {
    const auto [start, count, step] = resolve_slice(index.steps, size);
    for (Index k = 0; k < count; ++k) positions.push_back(start + k * step);
  } else {
    const Array given = as_array(index);
    for (const Real& position : given.dtype == Type::boolean ? as_array(nonzero(given)[0]) : given)
      positions.push_back((static_cast<Index>(position.value()) + size) % size);
  }
  return positions;
}

LabelsPointer picked_labels(const LabelsPointer& labels, const Value& index) {
  return labels ? std::make_shared<Labels>(*labels, positions_in(labels->size(), index)) : nullptr;
}

Value pick_elements(const Array& array, int axis, const Value& index) {
  const Value indices[] = {everything(), index};
  return get_elements(array, indices + 1 - axis, axis + 1);
}

Value pick_labelled(const Labelled& x, int axis, const Value& index) {
  const Value values = pick_elements(x.array, axis, index);
  const bool drops_axis = index.type == Type::integer;
  if (values.type != Type::array || (!drops_axis && array_of(values).rank() != x.array.rank())) return values;
  Array array = array_of(values);
  Labelling part{{x.axes[0], x.axes[1]}, None, axis == 0 ? x.column_types : nullptr, x.is_parameter, true};
  if (!x.gaps.is_none()) part.gaps = pick_elements(array_of(x.gaps), axis, index);
  if (drops_axis) {
    if (axis == 1 && x.column_types)
      array.dtype = (*x.column_types)[checked_position(index, x.array.shape[1])];
    return new_labelled(array, {{x.axes[1 - axis]}, part.gaps, nullptr, x.is_parameter, true});
  }
  part.axes[axis] = picked_labels(x.axes[axis], index);
  if (axis == 1 && x.column_types) {
    std::vector<Type> types;
    for (const Index k : positions_in(x.array.shape[1], index)) types.push_back((*x.column_types)[k]);
    if (!types.empty()) array.dtype = *std::max_element(types.begin(), types.end());
    part.column_types = std::make_shared<std::vector<Type>>(std::move(types));
  }
  return new_labelled(array, std::move(part));
}

// A new object, so that `column += 1` leaves the table alone.
Value column_of(const Value& column) {
  if (!is_labelled(column)) return column;
  Labelling part = labelled_of(column);
  part.is_part = true;
  return new_labelled(array_of(column), std::move(part));
}

// Some columns of a mixed table, as a table of numbers.
Value stacked_columns(const Value& table, const std::vector<Value>& names) {
  std::vector<Value> columns;
  std::vector<Type> types;
  const auto labels =
      std::make_shared<Labels>(mixed_table_of(table).rows ? mixed_table_of(table).rows->owner : "a table");
  for (const Value& name : names) {
    types.push_back(as_array(columns.emplace_back(dict_of(table).get(name))).dtype);
    labels->keys.push_back(to_key(name));
    labels->has_numbers |= name.is_number();
  }
  const Array matrix = transposed(as_array(new_list(std::move(columns))));
  if (matrix.rank() != 2) return new_array(matrix);
  return new_labelled(
      matrix, {{mixed_table_of(table).rows, labels}, None, std::make_shared<std::vector<Type>>(types)});
}

// A single row is a dict.
Value pick_mixed_rows(const Value& table, const Value& index) {
  const bool is_row = index.type == Type::integer;
  const Value rows = is_row ? None : counting(extent(table, 0))[index];
  const LabelsPointer labels = is_row ? nullptr : picked_labels(labels_of(table, 0), rows);
  const Value part = is_row ? new_dict() : new_mixed_table(length(rows), labels);
  for (const auto& [name, column] : dict_of(table).entries) {
    Value& picked = dict_of(part).slot(name);
    if (column.type == Type::unbound) {  // which cannot be copied, since that is reading it
      picked.type = Type::unbound;
      picked.characters = column.characters;
    } else if (is_row || (column.type == Type::array && !is_labelled(column))) {
      picked = unlabelled(column)[index];
    } else if (is_labelled(column)) {
      const Value& gaps = labelled_of(column).gaps;
      picked =
          new_labelled(as_array(unlabelled(column)[index]), {{labels}, gaps.is_none() ? gaps : gaps[index]});
    } else {
      picked = new_list({});
      for (const Value& row : collect(rows)) items_of(picked).push_back(column[row]);
    }
  }
  return part;
}

Value pick_mixed_columns(const Value& table, const Value& index) {
  const Value names = table.call("keys");
  if (index.type == Type::integer) return column_of(dict_of(table).get(names[index]));
  std::vector<Value> picked;
  for (const Value& k : collect(counting(length(names))[index])) picked.push_back(names[k]);
  return stacked_columns(table, picked);
}

// Then a loop over range(n) runs without an error, and in another order than the rows have.
bool are_shuffled_positions(const Labels& labels) {
  const Labels::Numbers& numbers = labels.numbers();
  return numbers.are_whole && numbers.least == 0 &&
         numbers.greatest == static_cast<double>(labels.size() - 1);
}

// Turns what names labels along one axis into what pick() takes.
class Locator {
 public:
  Locator(const Value& x, int axis, Lookup lookup)
      : x_(x), axis_(axis), lookup_(lookup), is_parameter_(is_labelled(x) && labelled_of(x).is_parameter) {}

  Value locate(const Value& key) const {
    if (lookup_ == Lookup::position || !(has_names() || labels_of(x_, axis_))) return unlabelled(key);
    if (is_mask(key)) {
      const bool aligns = is_labelled(key) && array_of(key).rank() == 1 && !has_names();
      return unlabelled(aligns ? reindexed(key, 0, labels_of(x_, axis_)) : key);
    }
    if (key.type == Type::slice) return lookup_ == Lookup::label ? locate_slice(key.steps) : key;
    if (key.is_number() || key.type == Type::text) return locate_one(key);
    if (key.type != Type::list && key.type != Type::range &&
        (key.type != Type::array || array_of(key).rank() != 1))
      return unlabelled(key);
    Array positions(Type::integer, {length(key)});
    Real* slot = positions.data;
    Value item;
    for (Loop loop(key); loop.next(item);) {
      item.from_end = key.from_end;
      *slot++ = static_cast<double>(checked_position(locate_one(item), extent(x_, axis_)));
    }
    return new_array(positions);
  }

 private:
  // Then its columns are the keys of a dict.
  bool has_names() const { return x_.type == Type::dict && axis_ == 1; }

  Value locate_one(const Value& key) const {
    if (has_names()) {
      dict_of(x_).get(key);
      return static_cast<Index>(dict_of(x_).positions.at(key));
    }
    const Labels& labels = *labels_of(x_, axis_);
    const Labels* levels = levels_of(key);
    const Labels::Key wanted = to_key(key);
    const bool is_comparable = labels.kind == (levels ? levels->kind : Labels::Kind::plain);
    const Index found = is_comparable ? labels.find(wanted) : Labels::absent;
    if (found >= 0 && !levels && key.is_number() && key.number.value() != static_cast<double>(found) &&
        lookup_ == Lookup::subscript && axis_ == 0 && are_shuffled_positions(labels)) {
      fail(ErrorKind::key,
           "the labels of %s are row numbers out of order, as after sorting, so %s may mean a label or a "
           "position. Write .loc[...] or .iloc[...], or pass .to_numpy()",
           labels.describe().c_str(), to_string(key, true).c_str());
    }
    if (found >= 0) return found;
    if (found == Labels::absent && lookup_ == Lookup::subscript && key.is_number() &&
        is_position(key, labels))
      return key;
    const std::string name = to_string(levels ? levels->all()[to_index(key)] : key, true);
    fail(ErrorKind::key,
         "%s %s %s among the %s of %s. To go by position, write .iloc[...] or pass .to_numpy()",
         axis_ == 0 ? "the label" : "the column", name.c_str(),
         found == Labels::absent ? "is not" : "is repeated", axis_ == 0 ? "labels" : "columns",
         labels.describe().c_str());
  }

  // Whether a number that is no label can only be a position.
  bool is_position(const Value& key, const Labels& labels) const {
    if (const Labels* levels = levels_of(key)) {
      // Codes pick from a Series that is numbered from 0, and from a parameter whose labels are not levels.
      const auto is_label = [&](const Labels::Key& level) { return labels.find(level) >= 0; };
      if (is_parameter_) return std::none_of(levels->keys.begin(), levels->keys.end(), is_label);
      return !levels->has_numbers && labels.find(key.number.value()) == to_index(key);
    }
    return !labels.has_numbers || (key.from_end && key.number.value() < 0) ||
           (is_parameter_ && !labels.numbers().overlap_positions);
  }

  // Both ends are labels, and the last is included.
  Value locate_slice(Steps steps) const {
    if (steps.start == open_bound && steps.stop == open_bound) return make_slice({None, None, steps.step});
    const Value first = steps.start == open_bound ? None : locate_end(steps.start, steps.step > 0);
    const Value last = steps.stop == open_bound ? None : locate_end(steps.stop, steps.step < 0);
    const Value stop = last.is_none() ? None : last + (steps.step > 0 ? 1 : -1);
    if (steps.step < 0 && !first.is_none() && first < 0) return make_slice({0, 0});
    return make_slice({first, !stop.is_none() && stop < 0 ? None : stop, steps.step});
  }

  // Among labels in rising order, an end need not be one of them.
  Value locate_end(Index end, bool is_lower) const {
    const Labels* labels = has_names() ? nullptr : labels_of(x_, axis_).get();
    const Labels::Key key = static_cast<double>(end);
    if (!labels || labels->kind != Labels::Kind::plain || !labels->has_numbers || labels->find(key) >= 0 ||
        !std::is_sorted(labels->keys.begin(), labels->keys.end()))
      return locate_one(end);
    const auto& keys = labels->keys;
    return is_lower ? std::lower_bound(keys.begin(), keys.end(), key) - keys.begin()
                    : std::upper_bound(keys.begin(), keys.end(), key) - keys.begin() - 1;
  }

  const Value& x_;
  int axis_;
  Lookup lookup_;
  bool is_parameter_;
};

// A subscript in terms of positions.
struct Located {
  explicit Located(const Element& element) {
    const Indexer* indexer = indexer_of(element.container);
    owner = indexer ? indexer->owner : element.container;
    lookup = indexer ? indexer->lookup : Lookup::subscript;
    const int rank = owner.type == Type::dict ? 2 : array_of(owner).rank();
    const Value& key = element.indices[0];
    if (indexer && element.count > rank) fail(ErrorKind::index, "too many indices for .loc or .iloc");
    if (indexer || (rank == 1 && !element.is_tuple)) {
      for (int axis = 0; axis < element.count; ++axis)
        indices[axis] = Locator(owner, axis, lookup).locate(element.indices[axis]);
    } else if (element.is_tuple || (key.type == Type::array && array_of(key).rank() > 1)) {
      is_array_like = true;
    } else {
      const Value first = key.type == Type::list && key ? items_of(key)[0] : key;
      const bool has_numbered_columns = owner.type == Type::dict || labels_of(owner, 1)->has_numbers;
      const bool is_name = key.type != Type::slice && !is_mask(key);
      const int axis = is_name && (first.type == Type::text || has_numbered_columns);
      is_array_like = is_name && axis == 0 && is_table(owner);  // a row number
      indices[axis] = Locator(owner, axis, is_array_like ? Lookup::position : lookup).locate(key);
    }
    if (is_array_like && owner.type == Type::dict)
      fail(ErrorKind::key,
           "a table with other columns than numbers takes [rows, columns] only after .loc or .iloc");
    if (is_array_like && element.count > 1 && is_whole(key)) {
      const LabelsPointer& labels = labels_of(owner, rank - 1);
      if (labels && labels->kind == Labels::Kind::others)
        Locator(owner, rank - 1, Lookup::label).locate(key);  // which fails: to pandas the tuple is one label
    }
  }

  Value owner;
  Lookup lookup;
  std::optional<Value> indices[2];
  // Whether only NumPy's reading makes sense.
  bool is_array_like = false;
};

// The commonest case in a long loop, kept short: a Series and an integer that is one of its labels.
const Real* find_single(const Element& element) {
  if (!is_labelled(element.container) || element.is_tuple || element.indices->type != Type::integer)
    return nullptr;
  const Labelled& series = labelled_of(element.container);
  const Labels* labels = series.axes[0].get();
  if (series.array.rank() != 1 || !labels || labels->kind != Labels::Kind::plain ||
      levels_of(*element.indices))
    return nullptr;
  if (are_shuffled_positions(*labels)) return nullptr;
  const Index found = labels->find(fixed_value(element.indices->number, "an index"));
  return found < 0 ? nullptr : series.array.data + found * series.array.strides[0];
}

// As pandas does, so that a change to one object is not seen through another.
void make_writable(Labelled& x, Type dtype) {
  const bool is_shared = x.array.storage.use_count() > 1;
  if (is_shared && x.is_part) {
    fail(ErrorKind::value,
         "this is part of a Series or DataFrame, and versions of pandas disagree on whether an assignment "
         "changes the whole. Assign to a .copy(), or to the whole through .loc or .iloc");
  }
  if (is_shared || dtype > x.array.dtype) x.array = copy_as(x.array, std::max(dtype, x.array.dtype));
  x.column_types = nullptr;
}

// What is assigned to the labels of `target`.
Value aligned_to(const Value& target, Value value) {
  if (!is_labelled(value) || !is_labelled(target) || array_of(value).rank() != array_of(target).rank())
    return value;
  for (int axis = 0; axis < array_of(value).rank(); ++axis)
    value = reindexed(value, axis, labels_of(target, axis));
  return value;
}

void set_mixed_column(const Value& table, const Value& name, const Value& value) {
  const LabelsPointer& rows = labels_of(table, 0);
  const Value given = is_labelled(value) ? reindexed(value, 0, rows) : value;
  const Array values = broadcast_to(as_array(given), {extent(table, 0)});
  const Value gaps = is_labelled(given) ? labelled_of(given).gaps : None;
  dict_of(table).set(name, new_labelled(copy_as(values, values.dtype), {{rows}, gaps}));
}

}  // namespace

Value new_indexer(const Value& owner, Lookup lookup) {
  return make_object<Indexer>(Type::iterator, owner, lookup);
}

bool is_indexed_by_pandas(const Value& x) { return is_labelled(x) || is_mixed_table(x) || indexer_of(x); }

Value pick(const Value& x, int axis, const Value& index) {
  if (x.type != Type::dict) return pick_labelled(labelled_of(x), axis, index);
  return axis == 0 ? pick_mixed_rows(x, index) : pick_mixed_columns(x, index);
}

Value reindexed(const Value& x, int axis, const LabelsPointer& wanted) {
  const LabelsPointer& own = labels_of(x, axis);
  if (!own || !wanted || *own == *wanted) return x;
  Array positions(Type::integer, {wanted->size()});
  for (Index k = 0; k < wanted->size(); ++k) {
    const Index found = own->kind == wanted->kind ? own->find(wanted->keys[k]) : Labels::absent;
    if (found < 0 && labelled_of(x).is_parameter) return unlabelled(x);
    if (found < 0) refuse_to_align(*wanted, *own);
    positions.data[k] = static_cast<double>(found);
  }
  return pick(x, axis, new_array(positions));
}

Value get_labelled(const Element& element) {
  if (const Real* single = find_single(element)) return array_of(element.container).scalar(*single);
  const Located located(element);
  if (located.is_array_like) return get_elements(array_of(located.owner), element.indices, element.count);
  Value part = located.owner;
  for (const int axis : {1, 0}) {
    if (!located.indices[axis]) continue;
    part =
        is_indexed_by_pandas(part) ? pick(part, axis, *located.indices[axis]) : part[*located.indices[axis]];
  }
  return is_labelled(part) && labelled_of(part).is_parameter ? unlabelled(part) : part;
}

void set_labelled(const Element& element, const Value& value) {
  if (is_mixed_table(element.container) && !element.is_tuple && !is_sequence(*element.indices) &&
      element.indices->type != Type::array && element.indices->type != Type::slice)
    return set_mixed_column(element.container, *element.indices, value);
  const Located located(element);
  if (located.owner.type == Type::dict)
    fail(ErrorKind::type, "in a table with other columns than numbers, only a whole column can be assigned");
  const Value indices[] = {located.indices[0].value_or(everything()), located.indices[1].value_or(None)};
  const bool aligns = located.lookup == Lookup::label ||
                      (located.lookup == Lookup::subscript && (located.indices[1] || is_mask(indices[0])));
  const Value given = aligns && is_labelled(value) ? aligned_to(get_labelled(element), value) : value;
  Value source = given.is_number() ? given : new_array(copy_as(as_array(given), as_array(given).dtype));
  Labelled& target = labelled_of(located.owner);
  const Index count = 1 + bool(located.indices[1]);
  const auto set = [&](const Array& array, const Value& part) {
    if (located.is_array_like) return set_elements(array, element.indices, element.count, part);
    if (count == 1 || indices[0].type != Type::array || indices[1].type != Type::array)
      return set_elements(array, indices, count, part);
    const Value block = counting(array.shape[0])[indices[0]][{everything(), None}];
    const Value crossed[] = {block, indices[1]};
    set_elements(array, crossed, 2, part);
  };
  const bool replaces_columns =
      located.lookup == Lookup::subscript && located.indices[1] && !located.indices[0];
  if (!replaces_columns) require_no_view(target, value);
  make_writable(target, source.is_number() ? source.type : array_of(source).dtype);
  set(target.array, source);
  if (const Value gaps = gaps_of(given); !gaps.is_none()) {
    const Array all = target.gaps.is_none() ? Array(Type::boolean, target.array.shape)
                                            : copy_as(array_of(target.gaps), Type::boolean);
    set(all, gaps);
    target.gaps = new_array(all);
  }
}

}  // namespace tmbpy::python
