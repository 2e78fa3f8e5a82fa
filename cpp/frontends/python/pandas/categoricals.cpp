// A model holds the codes of a Categorical. Comparisons go by the levels that the codes stand for.
#include <cmath>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/pandas/labels.hpp"
#include "frontends/python/pandas/pandas.hpp"

namespace tmbpy::python {
namespace {

// The code of a level that is not there. It equals no other.
constexpr double no_code = -1;

Value recoded(const Labels& levels, const Value& other, bool is_ordering) {
  const Labels& others = *levels_of(other);
  if (is_ordering && !(levels == others)) {
    fail(ErrorKind::type, "the Categoricals %s and %s cannot be ordered, since their levels differ",
         levels.describe().c_str(), others.describe().c_str());
  }
  const Operands operands(&other, 1);
  return operands.map(operands.dtype(0), [&](const Real* code) {
    if (std::isnan(code->value()) || &levels == &others) return *code;
    const Index found = levels.find(others.keys.at(static_cast<Index>(fixed_value(*code, "a level"))));
    return Real(found >= 0 && levels.kind == others.kind ? static_cast<double>(found) : no_code);
  });
}

// A number is a level or a code, whichever it can be.
Real code_of_number(const Labels& levels, const Real& number) {
  const Index found = number.depends_on_parameters() ? Labels::absent : levels.find(number.value());
  if (found < 0) return number;
  const double value = number.value(), code = static_cast<double>(found);
  if (value != code && value >= 0 && value < static_cast<double>(levels.size()) &&
      value == std::floor(value)) {
    fail(ErrorKind::value,
         "%g may be a level of the Categorical %s or one of its codes, which count from 0. Compare its "
         ".cat.codes, or pass the numbers themselves as data",
         value, levels.describe().c_str());
  }
  return code;
}

Value as_codes_of(const Value& coded, const Value& other, bool is_ordering) {
  const Labels& levels = *levels_of(coded);
  if (levels_of(other)) return with_labels_of(other, recoded(levels, other, is_ordering));
  if (is_sequence(other) && coded.type == Type::array) {
    std::vector<Value> items;
    for (const Value& item : items_of(other)) items.push_back(as_codes_of(coded, item, is_ordering));
    return new_list(std::move(items));
  }
  if (other.type == Type::text) {
    const Index found = levels.find(text_of(other));
    if (found < 0 && (is_ordering || levels.kind != Labels::Kind::plain)) {
      fail(ErrorKind::type, "%s is not a level of the Categorical %s", to_string(other, true).c_str(),
           levels.describe().c_str());
    }
    return found < 0 ? no_code : static_cast<double>(found);
  }
  if (!levels.has_numbers || (!other.is_number() && other.type != Type::array)) return other;
  const Operands operands(&other, 1);
  const auto code = [&](const Real* number) { return code_of_number(levels, *number); };
  return with_labels_of(other, operands.map(Type::real, code));
}

const Value& categorical(const Value& x) {
  if (!levels_of(x)) fail(ErrorKind::attribute, "only a Categorical has .cat, .codes and .categories");
  return x;
}

Value codes(Value* a) {
  const Operands operands(&categorical(a[0]), 1);
  const auto whole = [](const Real* code) { return std::isnan(code->value()) ? Real(no_code) : *code; };
  return with_labels_of(a[0], operands.map(Type::integer, whole));
}

const Rows rows = {
    {"ndarray.cat", attribute, [](Value* a) { return categorical(a[0]); }},
    {"ndarray.codes", attribute, codes},
    {"ndarray.categories", attribute, [](Value* a) { return levels_of(categorical(a[0]))->all(); }},
};

}  // namespace

void require_codes_meant(const Labels& levels, Index size) {
  const Labels::Numbers& numbers = levels.numbers();
  if (numbers.are_positions || numbers.least != 0 || numbers.greatest >= static_cast<double>(size)) return;
  fail(
      ErrorKind::index,
      "the levels of the Categorical %s could be the positions that are meant, and so could its codes. Write "
      ".cat.codes for those, or pass the numbers themselves as data",
      levels.describe().c_str());
}

void put_in_codes(Value& a, Value& b, bool is_ordering) {
  if (levels_of(a)) {
    b = as_codes_of(a, b, is_ordering);
  } else if (levels_of(b)) {
    a = as_codes_of(b, a, is_ordering);
  }
}

}  // namespace tmbpy::python
