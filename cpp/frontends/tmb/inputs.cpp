// Reads data and parameters as what a template declares them to be.
#include <algorithm>
#include <climits>
#include <cmath>

#include "frontends/tmb/session.hpp"
#include "run/rounding.hpp"

namespace tmbpy::tmb {
namespace {

using Kind = Input::Kind;

[[noreturn]] void refuse(const Input& item, const char* wanted) {
  if (&item == nil()) fail(ErrorKind::key, "%s is missing from the data", session().last_missing.c_str());
  const char* found = "numbers";
  // clang-format off
  switch (item.kind) {
    case Kind::boolean: case Kind::integer: case Kind::real: break;
    case Kind::none:     found = "None"; break;
    case Kind::text:     found = "text"; break;
    case Kind::sparse:   found = "a sparse matrix"; break;
    case Kind::list:     found = "a list"; break;
    case Kind::mapping:  found = "a mapping"; break;
    case Kind::unusable: fail(ErrorKind::type, "%s", item.text.c_str());
  }
  // clang-format on
  fail(ErrorKind::type, "the template reads %s as %s, but it is %s", item.name.c_str(), wanted, found);
}

const char* describe(Rank rank) {
  constexpr const char* names[] = {"one number", "a vector", "a matrix", "an array"};
  return names[static_cast<int>(rank)];
}

Shape fit_shape(const std::string& name, const Shape& given, Index size, Rank rank) {
  if (rank == Rank::vector || (rank == Rank::array && given.empty())) return {size};
  if (rank == Rank::array) return given;
  if (rank == Rank::scalar && size == 1) return {};
  if (rank == Rank::matrix) {
    Shape shape = given;
    for (std::size_t axis = shape.size(); axis-- > 0 && shape.size() > 2;) {
      if (shape[axis] == 1) shape.erase(shape.begin() + static_cast<Index>(axis));
    }
    if (shape.size() <= 2) {
      shape.resize(2, 1);
      return shape;
    }
  }
  std::string extents;
  for (const Index extent : given) extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  fail(ErrorKind::value, "the template reads %s as %s, but it has shape (%s%s)", name.c_str(), describe(rank),
       extents.c_str(), given.size() == 1 ? "," : "");
}

Index size_of(const Input& item) { return static_cast<Index>(item.values.size()); }

}  // namespace

bool is_numeric(const Input& item) {
  return item.kind == Kind::boolean || item.kind == Kind::integer || item.kind == Kind::real;
}

RealArray read_reals(const Input& item, Rank rank) {
  if (item.kind == Kind::sparse && rank != Rank::scalar && rank != Rank::vector) {
    return {item.shape, linalg::to_dense(linalg::to_sparse(item)).values};
  }
  if (!is_numeric(item)) refuse(item, describe(rank));
  RealArray result{fit_shape(item.name, item.shape, size_of(item), rank), {}};
  result.values.reserve(item.values.size());
  for (Index i = 0; i < size_of(item); ++i) result.values.push_back(item.real(i));
  return result;
}

IntegerArray read_integers(const Input& item, Rank rank, Fractions fractions) {
  if (!is_numeric(item)) refuse(item, rank == Rank::scalar ? "an integer" : "integers");
  if (rank != Rank::scalar) session().integer_items.push_back(&item);
  return {fit_shape(item.name, item.shape, size_of(item), rank),
          Rounding::integers(item, fractions == Fractions::refused_if_used)};
}

linalg::SparseMatrix read_sparse(const Input& item) {
  if (item.kind == Kind::sparse) return linalg::to_sparse(item);
  if (!is_numeric(item)) refuse(item, "a sparse matrix");
  RealArray dense = read_reals(item, Rank::matrix);
  return linalg::to_sparse(linalg::Matrix(dense.shape[0], dense.shape[1], std::move(dense.values)));
}

const std::string& read_text(const Input& item) {
  if (item.kind == Kind::list && item.items.size() == 1) return read_text(item.items[0]);
  if (item.kind != Kind::text) refuse(item, "text");
  return item.text;
}

int count_levels(const Input& item) {
  if (item.levels > 0) return static_cast<int>(item.levels);
  int largest = -1;
  for (const int code : read_integers(item, Rank::vector).values) largest = std::max(largest, code);
  return largest + 1;
}

const Input& data(const char* name) { return context().data(name); }

RealArray parameter(const char* name, Rank rank) {
  RealArray result = context().parameter(name);
  result.shape = fit_shape(name, result.shape, static_cast<Index>(result.values.size()), rank);
  return result;
}

RealArray data_reals(const char* name, Rank rank) {
  return context().has_parameter(name) ? parameter(name, rank) : read_reals(data(name), rank);
}

std::vector<int> prediction_ranks() {
  const OneStep* one_step = context().one_step();
  return one_step ? std::vector<int>(one_step->ranks.begin(), one_step->ranks.end()) : std::vector<int>();
}

const Input* nil() {
  static const Input item;
  return &item;
}

const Input* all_data() {
  static const Input item = [] {
    Input all;
    all.name = "the data";
    all.kind = Kind::mapping;
    return all;
  }();
  return &item;
}

const Input* list_element(const Input* list, const char* name) {
  if (list->kind != Kind::mapping) refuse(*list, "a mapping of names to items");
  if (list == all_data() && context().has_data(name)) return &data(name);
  const auto found = std::find(list->keys.begin(), list->keys.end(), name);
  if (found == list->keys.end()) {
    session().last_missing = list == all_data() ? name : list->name + "['" + name + "']";
    return nil();
  }
  return &list->items[static_cast<std::size_t>(found - list->keys.begin())];
}

const Input* list_element(const Input* list, Index position) {
  if (is_numeric(*list) && list->shape.size() <= 1) {  // a list of single numbers arrives as an array
    const Index i = checked(position, length(list));
    Input& item = session().elements[{list, i}];
    item.name = list->label(i);
    item.kind = list->kind;
    item.values = {list->values[i]};
    return &item;
  }
  if (list->kind != Kind::list && list->kind != Kind::mapping) refuse(*list, "a list");
  return &list->items[static_cast<std::size_t>(checked(position, length(list)))];
}

int length(const Input* item) {
  if (item->kind == Kind::unusable) refuse(*item, "");
  if (item->kind == Kind::text || item->kind == Kind::sparse) return 1;
  return static_cast<int>(std::max(item->values.size(), item->items.size()));
}

// An empty item still gives an address that can be read, since templates take element 0 unchecked.
double* doubles(const Input* item) {
  if (!is_numeric(*item)) refuse(*item, "numbers");
  auto& copy = session().doubles.try_emplace(item, item->values).first->second;
  if (copy.empty()) copy.push_back(NAN);
  return copy.data();
}

int* integers(const Input* item) {
  auto& copy = session().integers[item];
  if (copy.empty()) copy = read_integers(*item, Rank::vector, Fractions::refused_if_used).values;
  if (copy.empty()) copy.push_back(INT_MIN);
  return copy.data();
}

const Input* symbol(const char* name) {
  Input& item = session().made.emplace_back();
  item.kind = Kind::text;
  item.name = item.text = name;
  return &item;
}

const Input* reportable(Report value) {
  Input& item = session().made.emplace_back();
  item.name = "the result of asSEXP";
  item.kind = Kind::unusable;
  item.text = "it can only be reported";
  session().reportables.emplace(&item, std::move(value));
  return &item;
}

void report_as(const Input* symbol, const Input* value) {
  const auto found = session().reportables.find(value);
  if (found == session().reportables.end()) refuse(*value, "a result of asSEXP");
  context().report(read_text(*symbol), found->second);
}

}  // namespace tmbpy::tmb
