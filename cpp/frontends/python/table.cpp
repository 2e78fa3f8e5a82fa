#include "frontends/python/table.hpp"

#include <cstdlib>
#include <deque>

#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

struct Table {
  std::deque<Definition> definitions;
  std::unordered_map<std::string_view, const Definition*> functions;
  std::unordered_multimap<std::string_view, const Definition*> members;
};

Table& table() {
  static Table& instance = *new Table;  // never destroyed: a model may still be running at exit
  return instance;
}

// Takes what comes before the separator off the front of `text`.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

Value parse_literal(std::string_view text) {
  if (text == "None") return {};
  if (text == "...") return Value(Type::ellipsis);
  if (text == "True" || text == "False") return text == "True";
  if (text.front() == '\'') return operator""_s(text.data() + 1, text.size() - 2);
  return Value(Type::integer, std::atoi(text.data()));
}

}  // namespace

Signature::Signature(std::string_view parameters) {
  bool is_positional = true;
  int given_defaults = 0;
  while (!parameters.empty()) {
    std::string_view text = take_until(parameters, ", ");
    if (text == "/") {
      for (Parameter& earlier : parameters_) earlier.by_keyword = false;
      continue;
    }
    Parameter parameter;
    if (text.front() == '*') {
      is_positional = parameter.by_keyword = false;
      if (text == "*") continue;
      (text[1] == '*' ? keywords_ : rest_) = size();
    }
    parameter.is_optional = text.find('=') != text.npos;
    parameter.name = take_until(text, "=");
    if (parameter.is_optional && text.empty()) parameter.given_default = given_defaults++;
    if (!text.empty()) parameter.literal_default = parse_literal(text);
    positional_ += is_positional;
    parameters_.push_back(std::move(parameter));
  }
}

void Signature::bind(const char* function, const Passed* arguments, Index count, const Value* defaults,
                     Value* bound) const {
  const auto refuse = [function](const char* problem, std::string_view name) {
    fail(ErrorKind::type, "%s() %s '%.*s'", function, problem, static_cast<int>(name.size()), name.data());
  };
  for (Index k = 0; k < size(); ++k) bound[k].type = Type::unbound;
  if (keywords_ >= 0) bound[keywords_] = new_dict();
  std::vector<Value> rest;
  Index filled = 0;
  for (const Passed* argument = arguments; argument != arguments + count; ++argument) {
    const std::string_view keyword = argument->keyword;
    Index k = 0;
    if (keyword.data() == nullptr) {
      if (filled == positional_) {
        if (rest_ < 0) fail(ErrorKind::type, "%s() takes at most %td positional arguments", function, filled);
        rest.push_back(*argument->value);
        continue;
      }
      k = filled++;
    } else {
      while (k < size() && !(parameters_[k].by_keyword && parameters_[k].name == keyword)) ++k;
    }
    if (k < size()) {
      if (bound[k].type != Type::unbound) refuse("got two values for the argument", parameters_[k].name);
      bound[k] = *argument->value;
      continue;
    }
    if (keywords_ < 0) refuse("got an unexpected keyword argument", keyword);
    const Value key = operator""_s(keyword.data(), keyword.size());
    if (dict_of(bound[keywords_]).find(key)) refuse("got two values for the argument", keyword);
    dict_of(bound[keywords_]).set(key, *argument->value);
  }
  if (rest_ >= 0) bound[rest_] = rest.empty() ? current_run().empty_tuple : new_tuple(std::move(rest));
  for (Index k = filled; k < size(); ++k) {
    const Parameter& parameter = parameters_[k];
    if (bound[k].type != Type::unbound) continue;
    if (!parameter.is_optional) refuse("is missing the argument", parameter.name);
    bound[k] = parameter.given_default < 0 ? parameter.literal_default : defaults[parameter.given_default];
  }
}

void define(const Row& row) {
  for (std::string_view names = row.names; !names.empty();) {
    Definition& definition = table().definitions.emplace_back(
        Definition{row,
                   std::string(take_until(names, " ")),
                   {},
                   Signature(row.parameters == attribute ? "self" : row.parameters)});
    std::string_view member = definition.name;
    const std::string_view root = take_until(member, ".");
    for (const auto& [name, type] : owners) {
      if (name == root) definition.owner = type;
    }
    if (definition.owner) {
      table().members.emplace(member, &definition);
    } else {
      table().functions[definition.name] = &definition;
    }
  }
}

Rows::Rows(std::initializer_list<Row> rows) {
  for (const Row& row : rows) define(row);
}

std::vector<RowSummary> table_rows() {
  std::vector<RowSummary> rows;
  for (const Definition& row : table().definitions)
    rows.emplace_back(row.name, row.parameters, row.changes, row.takes_index);
  return rows;
}

Value builtin(const char* name) {
  Value value(Type::builtin);
  value.definition = table().functions.at(name);
  return value;
}

const Definition* find_member(const Value& owner, std::string_view name, bool is_attribute) {
  const Type type = owner.is_number() || owner.type == Type::complex ? Type::array : owner.type;
  for (auto [found, end] = table().members.equal_range(name); found != end; ++found) {
    const Definition* member = found->second;
    if (member->owner == type && (member->parameters == attribute) == is_attribute) return member;
  }
  return nullptr;
}

}  // namespace tmbpy::python
