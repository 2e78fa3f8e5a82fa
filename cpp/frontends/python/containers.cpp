// Tuples, lists and dicts, and subscripts of every type.
#include "frontends/python/complex.hpp"
#include "frontends/python/pandas/pandas.hpp"
#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

Index sequence_position(const Value& sequence, const Value& index) {
  if (index.type == Type::array) {
    if (array_of(index).rank() == 0) return sequence_position(sequence, to_scalar(index));
    fail(ErrorKind::type, "a %s cannot be indexed by an array. Apply np.array to it first",
         type_name(sequence));
  }
  if (index.type == Type::text && sequence.type == Type::tuple) {  // as in the results of SciPy's solvers
    const Value& fields = static_cast<Sequence*>(sequence.object)->fields;
    if (!fields.is_none()) return to_index(fields.call("index", {index}));
  }
  if (index.type == Type::real) to_index(index);
  if (!is_whole(index)) {
    fail(ErrorKind::type, "a %s cannot be indexed by '%s'", type_name(sequence), type_name(index));
  }
  return checked_position(index, length(sequence));
}

// What array.flat gives: an iterator that can also be indexed.
struct Flat : Iterator {
  explicit Flat(Array whole) : array(std::move(whole)), walk(array) {}

  bool next(Value& item) override {
    const bool has_more = walk != nullptr;
    if (has_more) item = array.scalar(walk.take());
    return has_more;
  }

  Real& element(const Value& index) const {
    Index rest = checked_position(index, array.size());
    Real* found = array.data;
    for (int axis = array.rank() - 1; axis >= 0; rest /= array.shape[axis--])
      found += rest % array.shape[axis] * array.strides[axis];
    return *found;
  }

  Value get(const Value& index) const {
    return is_whole(index) ? array.scalar(element(index)) : new_array(flattened(array))[index].call("copy");
  }

  void set(const Value& index, const Value& value) const {
    const Array picked = as_array(is_whole(index) ? index : counting(array.size())[index]);
    const Array values = prepare_store(array, picked.shape, value);
    Array::Walk source(values);
    for (const Real& position : picked)
      element(is_whole(index) ? index : picked.scalar(position)) = source.take();
  }

  Array array;
  Array::Walk walk;
};

const Flat* flat_of(const Value& x) {
  return x.type == Type::iterator ? dynamic_cast<Flat*>(x.object) : nullptr;
}

Value get_item(const Value& container, const Value& index) {
  if (const Flat* flat = flat_of(container)) return flat->get(index);
  if (container.type == Type::dict) return dict_of(container).get(index);
  if (container.type == Type::text) return ""_s.call("join", {get_item(new_list(collect(container)), index)});
  const bool is_range = container.type == Type::range;
  if (!is_range && !is_sequence(container)) {
    fail(container.is_number() && container.numpy ? ErrorKind::index : ErrorKind::type,
         "%s is a single '%s', which cannot be indexed", subject(container).c_str(), type_name(container));
  }
  const auto nth = [&](Index k) { return container.steps.start + k * container.steps.step; };
  if (is_moving_index(index)) return builtin("numpy.asarray")(container)[index];
  if (index.type != Type::slice) {
    const Index position = sequence_position(container, index);
    return is_range ? nth(position) : items_of(container)[position];
  }
  const auto [start, count, step] = resolve_slice(index.steps, length(container));
  if (is_range) return new_range(nth(start), nth(start + count * step), container.steps.step * step);
  std::vector<Value> items;
  for (Index k = 0; k < count; ++k) items.push_back(items_of(container)[start + k * step]);
  return make_object<Sequence>(container.type, std::move(items));
}

std::vector<Value>& changeable_items(const Value& list) {
  if (list.type != Type::list)
    fail(ErrorKind::type, "the items of a '%s' cannot be changed", type_name(list));
  return items_of(list);
}

void set_item(const Value& container, const Value& index, const Value& value) {
  if (const Flat* flat = flat_of(container)) return flat->set(index, value);
  if (container.type == Type::dict) return dict_of(container).set(index, value);
  if (container.type == Type::sparse) return void(builtin("internal.set_entries")({container, index, value}));
  std::vector<Value>& items = changeable_items(container);
  if (index.type != Type::slice) {
    items[sequence_position(container, index)] = value;
    return;
  }
  const std::vector<Value> given = collect(value);
  const auto [start, count, step] = resolve_slice(index.steps, length(container));
  if (step == 1) {
    items.insert(items.erase(items.begin() + start, items.begin() + start + count), given.begin(),
                 given.end());
    return;
  }
  if (count != static_cast<Index>(given.size())) {
    fail(ErrorKind::value, "%zu items cannot be assigned to a slice of %td", given.size(), count);
  }
  for (Index k = 0; k < count; ++k) items[start + k * step] = given[k];
}

Value key_of(const Element& element) {
  return element.is_tuple ? new_tuple(std::vector<Value>(element.indices, element.indices + element.count))
                          : *element.indices;
}

Value append(Value* a) {
  poll_interrupt();
  items_of(a[0]).push_back(a[1]);
  return None;
}

Value extend(Value* a) {
  for (Value& item : collect(a[1])) items_of(a[0]).push_back(std::move(item));
  return None;
}

Value insert(Value* a) {
  set_item(a[0], make_slice({a[1], a[1]}), new_tuple({a[2]}));
  return None;
}

Value pop_item(Value* a) {
  const Value index = from_end(a[1]), item = a[0][index];
  a[0].erase(index);
  return item;
}

Value pop_key(Value* a) {
  if (!is_omitted(a[2]) && !dict_of(a[0]).find(a[1])) return a[2];
  return pop_item(a);
}

Value find_item(Value* a) {
  for (Index k = 0; k < length(a[0]); ++k) {
    if (same_value(items_of(a[0])[k], a[1])) return k;
  }
  fail(ErrorKind::value, "%s is not in the %s", to_string(a[1], true).c_str(), type_name(a[0]));
}

Value count_items(Value* a) {
  const std::vector<Value>& items = items_of(a[0]);
  return std::count_if(items.begin(), items.end(), [a](const Value& item) { return same_value(item, a[1]); });
}

Value update(Value* a) {
  if (!a[1].is_none()) dict_of(a[0]).update(a[1]);
  dict_of(a[0]).update(a[2]);
  return None;
}

Implementation list_entries(Value (*part)(const Value& key, const Value& value)) {
  return [part](Value* a) {
    std::vector<Value> items;
    for (const auto& [key, value] : dict_of(a[0]).entries) items.push_back(part(key, value));
    return new_list(std::move(items));
  };
}

Value named_fields(Value* a) {
  const Value fields = a[0].type == Type::tuple ? static_cast<Sequence*>(a[0].object)->fields : None;
  if (fields.is_none()) fail(ErrorKind::attribute, "this '%s' has no named fields", type_name(a[0]));
  const Value dict = new_dict();
  for (Index k = 0; k < length(fields); ++k) dict_of(dict).set(fields[k], a[0][k]);
  return dict;
}

Value replace_fields(Value* a) {
  const Value fields = named_fields(a);
  for (const auto& [name, value] : dict_of(a[1]).entries) {
    if (!dict_of(fields).find(name))
      fail(ErrorKind::type, "there is no field %s", to_string(name, true).c_str());
    dict_of(fields).set(name, value);
  }
  return new_named_tuple(new_tuple(collect(fields)), collect(fields.call("values")));
}

// Only a SimpleNamespace takes one. The names are replaced whole, since a copy shares them.
Value set_attribute(Value* a) {
  Sequence* const owner = a[0].type == Type::tuple ? static_cast<Sequence*>(a[0].object) : nullptr;
  if (!owner || owner->fields.is_none() || owner->items.empty() ||
      text_of(items_of(owner->fields)[0]) != "__dict__") {
    fail(ErrorKind::attribute, "the attributes of a '%s' cannot be assigned. Use a SimpleNamespace or a dict",
         type_name(a[0]));
  }
  std::vector<Value> names = items_of(owner->fields);
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (text_of(names[k]) == text_of(a[1])) return owner->items[k] = a[2], None;
  }
  names.push_back(a[1]);
  owner->fields = new_tuple(std::move(names));
  return owner->items.push_back(a[2]), None;
}

const Rows rows = {
    changing({"internal.set_attribute", "owner, name, value, /", set_attribute}),
    {"internal.fields_of", "items, /", [](Value* a) { return static_cast<Sequence*>(a[0].object)->fields; }},
    {"ndarray.flat", attribute, [](Value* a) { return make_object<Flat>(Type::iterator, as_array(a[0])); }},
    {"tuple._asdict", "self, /", named_fields},
    {"tuple._replace dataclasses.replace", "self, /, **changes", replace_fields},
    {"internal.named_tuple", "fields, values, /",
     [](Value* a) { return new_named_tuple(a[0], collect(a[1])); }},
    changing({"list.append", "self, item, /", append}),
    changing({"list.extend", "self, iterable, /", extend}),
    changing({"list.insert", "self, index, item, /", insert}),
    changing({"list.pop", "self, index=-1, /", pop_item}),
    changing({"list.remove", "self, item, /", [](Value* a) { return a[0].erase(find_item(a)), None; }}),
    changing({"list.reverse", "self, /",
              [](Value* a) { return std::reverse(items_of(a[0]).begin(), items_of(a[0]).end()), None; }}),
    {"list.copy", "self, /", [](Value* a) { return new_list(items_of(a[0])); }},
    changing({"list.clear dict.clear", "self, /",
              [](Value* a) { return static_cast<Container*>(a[0].object)->clear(), None; }}),
    {"list.index tuple.index", "self, item, /", find_item},
    {"list.count tuple.count", "self, item, /", count_items},
    {"dict.keys", "self, /", list_entries([](const Value& key, const Value&) { return key; })},
    {"dict.values", "self, /", list_entries([](const Value&, const Value& value) { return value; })},
    {"dict.items", "self, /",
     list_entries([](const Value& key, const Value& value) { return new_tuple({key, value}); })},
    {"dict.get", "self, key, default=None, /",
     [](Value* a) {
       const Value* found = dict_of(a[0]).find(a[1]);
       return found ? *found : a[2];
     }},
    changing({"dict.setdefault", "self, key, default=None, /",
              [](Value* a) {
                if (!dict_of(a[0]).find(a[1])) dict_of(a[0]).set(a[1], a[2]);
                return a[0][a[1]];
              }}),
    changing({"dict.pop", "self, key, default=..., /", pop_key}),
    changing({"dict.update", "self, source=None, /, **items", update}),
    {"dict.copy", "self, /",
     [](Value* a) {
       return is_mixed_table(a[0]) ? a[0][make_slice({None, None})] : make_dict({{"**", a[0]}});
     }},
};

}  // namespace

Value new_tuple(std::vector<Value> items) { return make_object<Sequence>(Type::tuple, std::move(items)); }
Value new_list(std::vector<Value> items) { return make_object<Sequence>(Type::list, std::move(items)); }
Value new_dict() { return make_object<Dict>(Type::dict); }

Value new_named_tuple(const Value& fields, std::vector<Value> items) {
  Value tuple = new_tuple(std::move(items));
  static_cast<Sequence*>(tuple.object)->fields = fields;
  return tuple;
}

Value make_dict(Arguments items) {
  Value dict = new_dict();
  for (const Argument* item = items.begin(); item != items.end(); ++item) {
    if (item->keyword) {
      dict_of(dict).update(item->value);
    } else {
      dict_of(dict).set(item[0].value, item[1].value);
      ++item;
    }
  }
  return dict;
}

std::size_t Dict::Hash::operator()(const Value& key) const {
  if (key.is_number()) return std::hash<double>()(fixed_value(key.number, "a key"));
  if (key.type == Type::text) return std::hash<std::string_view>()(text_of(key));
  if (key.type == Type::tuple) {
    const Descent descent;
    constexpr std::size_t mixer = 1000003;  // a prime, so that the order of the items counts
    std::size_t hash = 1;
    for (const Value& item : items_of(key)) hash = hash * mixer + (*this)(item);
    return hash;
  }
  if (key.is_none() || key.type == Type::dtype || key.type == Type::builtin || key.type == Type::function)
    return 0;
  fail(ErrorKind::type, "a '%s' cannot be a key", type_name(key));
}

bool Dict::Same::operator()(const Value& a, const Value& b) const {
  return a.is_number() == b.is_number() && same_value(a, b);
}

void Dict::clear() {
  positions.clear();
  entries.clear();
}

const Value* Dict::find(const Value& key) const {
  const auto found = positions.find(key);
  return found == positions.end() ? nullptr : &entries[found->second].second;
}

const Value& Dict::get(const Value& key) const {
  if (const Value* value = find(key)) return *value;
  std::string keys;
  for (std::size_t k = 0; k < std::min<std::size_t>(entries.size(), most_shown_items); ++k) {
    keys += (k == 0 ? ". Its keys include " : ", ") + to_string(entries[k].first, true);
  }
  fail(ErrorKind::key, "the dict has no key %s%s", to_string(key, true).c_str(), keys.c_str());
}

Value& Dict::slot(const Value& key) {
  const auto [found, is_new] = positions.try_emplace(key, entries.size());
  if (is_new) entries.emplace_back(key, None);
  return entries[found->second].second;
}

void Dict::erase(const Value& key) {
  get(key);
  const std::size_t position = positions.extract(key).mapped();
  entries.erase(entries.begin() + static_cast<Index>(position));
  for (std::size_t k = position; k < entries.size(); ++k) positions[entries[k].first] = k;
}

void Dict::update(const Value& source) {
  for (const Value& entry : collect(source.type == Type::dict ? source.call("items") : source)) {
    const Value pair = unpack(entry, 2);
    set(items_of(pair)[0], items_of(pair)[1]);
  }
}

Value Element::get() const {
  if (is_indexed_by_pandas(container)) return get_labelled(*this);
  if (container.type == Type::array) return get_elements(array_of(container), indices, count);
  if (container.type == Type::complex) {
    const auto of = [&](const Value& part) { return Element{part, indices, count, is_tuple}.get(); };
    return new_complex(of(real_part(container)), of(imaginary_part(container)));
  }
  if (container.type == Type::sparse) return get_sparse_elements(container, indices, count);
  const bool keeps_number = std::all_of(indices, indices + count, [](const Value& index) {
    return index.is_none() || index.type == Type::ellipsis;
  });
  if (container.is_number() && keeps_number) return get_elements(as_array(container), indices, count);
  return get_item(container, key_of(*this));
}

void Element::operator=(const Value& value) const {
  if (is_indexed_by_pandas(container)) return set_labelled(*this, value);
  if (container.type == Type::array) return set_elements(array_of(container), indices, count, value);
  if (container.type != Type::complex) return set_item(container, key_of(*this), value);
  // Both parts are read before either is written, since they may be views of the container's.
  const Value real = builtin("numpy.copy")(real_part(value)),
              imaginary = builtin("numpy.copy")(imaginary_part(value));
  Element{real_part(container), indices, count, is_tuple} = real;
  Element{imaginary_part(container), indices, count, is_tuple} = imaginary;
}

// To an array, a tuple is one index for each axis.
Element Value::at(const Value& index) const {
  if (index.type != Type::tuple || type < Type::array) return {*this, &index, 1, false};
  return {*this, items_of(index).data(), length(index), true};
}

Element Value::at(const Items& indices) const {
  return {*this, indices.begin(), static_cast<Index>(indices.size()), true};
}
Value Value::operator[](const Value& index) const { return at(index).get(); }
Value Value::operator[](Items indices) const { return at(indices).get(); }

void Value::erase(const Value& index) const {
  if (type == Type::dict) return dict_of(*this).erase(index);
  std::vector<Value>& items = changeable_items(*this);
  if (index.type == Type::slice) return set_item(*this, index, current_run().empty_tuple);
  items.erase(items.begin() + sequence_position(*this, index));
}

}  // namespace tmbpy::python
