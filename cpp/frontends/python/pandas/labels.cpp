#include "frontends/python/pandas/labels.hpp"

#include <cmath>

#include "frontends/python/pandas/pandas.hpp"

namespace tmbpy::python {

Labels::Labels(std::string name, const Keys& given)
    : owner(std::move(name)),
      kind(given.kind),
      is_sortable(given.is_sortable),
      is_of_pandas_2(given.is_of_pandas_2),
      keys(given.numbers.begin(), given.numbers.end()) {
  has_numbers = kind != Kind::dates && !keys.empty();
  for (const auto& key : given.mixed) {
    keys.push_back(std::visit([](const auto& each) { return Key(each); }, key));
    has_numbers |= std::holds_alternative<double>(key);
  }
}

Labels::Labels(const Labels& whole, const std::vector<Index>& positions)
    : owner(whole.owner),
      kind(whole.kind),
      has_numbers(whole.has_numbers),
      is_sortable(whole.is_sortable),
      is_of_pandas_2(whole.is_of_pandas_2) {
  keys.reserve(positions.size());
  for (const Index position : positions) keys.push_back(whole.keys[position]);
}

LabelsPointer Labels::counting(Index size) {
  const auto labels = std::make_shared<Labels>("a product with an array");
  labels->has_numbers = true;
  for (Index k = 0; k < size; ++k) labels->keys.emplace_back(static_cast<double>(k));
  return labels;
}

Index Labels::find(const Key& key) const {
  // Whole numbers that lie this close together, as those of a frame's rows do, are looked up in a table.
  constexpr double most_slots_each = 16;
  const double least = numbers().least, span = numbers().greatest - least + 1;
  if (numbers().are_whole && span >= 1 && span <= most_slots_each * static_cast<double>(size())) {
    if (table_.empty()) {
      table_.assign(static_cast<Index>(span), absent);
      for (Index k = 0; k < size(); ++k) {
        Index& slot = table_[static_cast<Index>(std::get<double>(keys[k]) - least)];
        slot = slot == absent ? k : repeated;
      }
    }
    const double* number = std::get_if<double>(&key);
    const bool is_inside =
        number && *number >= least && *number - least < span && *number == std::floor(*number);
    return is_inside ? table_[static_cast<Index>(*number - least)] : absent;
  }
  if (positions_.empty()) {
    positions_.reserve(keys.size());
    for (Index k = 0; k < size(); ++k) {
      const auto [entry, is_new] = positions_.try_emplace(keys[k], k);
      if (!is_new) entry->second = repeated;
    }
  }
  const auto found = positions_.find(key);
  return found == positions_.end() ? absent : found->second;
}

bool Labels::operator==(const Labels& other) const {
  return this == &other || (kind == other.kind && keys == other.keys);
}

bool Labels::is_permutation_of(const Labels& other) const {
  return kind == other.kind && size() == other.size() &&
         std::all_of(keys.begin(), keys.end(),
                     [&](const Key& key) { return other.find(key) >= 0 && find(key) >= 0; });
}

const Labels::Numbers& Labels::numbers() const {
  if (numbers_) return *numbers_;
  Numbers found{INFINITY, -INFINITY, true, kind == Kind::plain, false};
  for (Index k = 0; k < size(); ++k) {
    const double* number = std::get_if<double>(&keys[k]);
    found.are_positions &= number && *number == static_cast<double>(k);
    found.are_whole &= number && *number == std::floor(*number);
    if (!number) continue;
    found.least = std::min(found.least, *number);
    found.greatest = std::max(found.greatest, *number);
    found.overlap_positions |= *number >= 0 && *number < static_cast<double>(size());
  }
  return numbers_.emplace(found);
}

Value Labels::at(Index position) const {
  if (kind != Kind::plain) {
    fail(ErrorKind::type, "a model can read only labels that are numbers or text, and those of %s are not",
         owner.c_str());
  }
  const Key& key = keys[position];
  if (const auto* text = std::get_if<std::string_view>(&key)) return operator""_s(text->data(), text->size());
  const double number = std::get<double>(key);
  return Value(number == std::floor(number) ? Type::integer : Type::real, number);
}

Value Labels::all() const {
  std::vector<Value> items;
  for (Index k = 0; k < size(); ++k) items.push_back(at(k));
  const bool are_numbers = std::all_of(items.begin(), items.end(), std::mem_fn(&Value::is_number));
  const Value list = new_list(std::move(items));
  return are_numbers ? new_array(as_array(list)) : list;
}

std::string Labels::describe() const {
  constexpr Index shown = 4;
  if (kind != Kind::plain) return owner;
  std::string text;
  for (Index k = 0; k < std::min(size(), shown); ++k) text += (k == 0 ? "" : ", ") + to_string(at(k), true);
  return owner + " (" + text + (size() > shown ? ", ...)" : ")");
}

Labels::Key to_key(const Value& x) {
  if (x.type == Type::text) return text_of(x);
  const double number = fixed_value(to_scalar(x).number, "a label");
  const Labels* levels = levels_of(x);
  return levels && number >= 0 && number < static_cast<double>(levels->size())
             ? levels->keys[static_cast<Index>(number)]
             : Labels::Key(number);
}

}  // namespace tmbpy::python
