// Operators, names, calls and indices. Operands are evaluated from left to right.
#include "frontends/python/interpreter/lists.hpp"

namespace tmbpy::python::interpreter {
namespace {

using Binary = Value (*)(const Value&, const Value&);

// By how tightly they bind. The first two are not calls, since they may skip their second operand.
const struct {
  std::string_view symbol;
  int level;
  Binary apply;
} binary_operators[] = {{"||", 0, nullptr},    {"&&", 1, nullptr},    {"|", 2, operator|},
                        {"&", 3, operator&},   {"==", 4, operator==}, {"!=", 4, operator!=},
                        {"<", 5, operator<},   {"<=", 5, operator<=}, {">", 5, operator>},
                        {">=", 5, operator>=}, {"+", 6, operator+},   {"-", 6, operator-},
                        {"*", 7, operator*},   {"/", 7, operator/},   {"%", 7, operator%}};

const struct Assignment {
  std::string_view symbol;
  void (*to_variable)(Value&, const Value&);
  void (Element::*to_element)(const Value&) const;
} assignments[] = {{"=", nullptr, &Element::operator=},
                   {"+=", operator+=, &Element::operator+=},
                   {"-=", operator-=, &Element::operator-=},
                   {"*=", operator*=, &Element::operator*=},
                   {"/=", operator/=, &Element::operator/=}};

const Assignment* accept_assignment(Tokens& tokens) {
  for (const Assignment& assignment : assignments)
    if (tokens.accept(assignment.symbol)) return &assignment;
  return nullptr;
}

Expression constant(Value value) {
  return [value](Frame&) { return value; };
}

Expression applied(Binary apply, Expression left, Expression right) {
  return [apply, left = std::move(left), right = std::move(right)](Frame& frame) {
    const Value first = left(frame);
    return apply(first, right(frame));
  };
}

}  // namespace

Expression Reader::expression() {
  Expression first = binary(0);
  if (!tokens_.accept("?")) return first;
  Expression chosen = expression();
  tokens_.expect(":");
  return [test = std::move(first), chosen = std::move(chosen), otherwise = expression()](Frame& frame) {
    return test(frame) ? chosen(frame) : otherwise(frame);
  };
}

Expression Reader::binary(int loosest) {
  for (Expression left = unary();;) {
    const auto* found = std::begin(binary_operators);
    while (found != std::end(binary_operators) && found->symbol != tokens_.peek()) ++found;
    if (found == std::end(binary_operators) || found->level < loosest) return left;
    tokens_.take();
    Expression right = binary(found->level + 1);
    if (found->apply) {
      left = applied(found->apply, std::move(left), std::move(right));
    } else {
      left = [decider = found->symbol == "||", a = std::move(left), b = std::move(right)](Frame& frame) {
        return Value(bool(a(frame)) == decider ? decider : bool(b(frame)));
      };
    }
  }
}

Expression Reader::unary() {
  if (tokens_.accept("!")) return [x = unary()](Frame& frame) { return Value(!x(frame)); };
  if (tokens_.accept("+")) return [x = unary()](Frame& frame) { return +x(frame); };
  if (tokens_.accept("~")) return [x = unary()](Frame& frame) { return ~x(frame); };
  if (!tokens_.accept("-")) return postfix(primary());
  if (tokens_.at_number()) return constant(tokens_.take_number(-1));
  return [x = unary()](Frame& frame) { return -x(frame); };
}

Expression Reader::postfix(Expression owner) {
  Expression result;
  if (tokens_.accept("[")) {
    if (tokens_.peek() == "{") {
      result = [owner = std::move(owner), indices = list()](Frame& frame) {
        const Value container = owner(frame);
        return container[Evaluated<Value>(indices, frame).braces()];
      };
    } else {
      result = applied([](const Value& a, const Value& b) { return a[b]; }, std::move(owner), expression());
    }
    tokens_.expect("]");
    return postfix(std::move(result));
  }
  if (tokens_.accept(".at(")) return assignment_to_element(std::move(owner));
  if (tokens_.accept("(")) {
    const bool is_listed = tokens_.peek() == "{" || tokens_.peek() == ")";
    result = [owner = std::move(owner),
              given = is_listed ? list() : List{{nullptr}, {expression()}}](Frame& frame) {
      const Value function = owner(frame);
      return function(Evaluated<Argument>(given, frame).braces());
    };
  } else if (tokens_.accept(".call(")) {
    const char* name = tokens_.take_string().c_str();
    tokens_.accept(",");
    result = [name, owner = std::move(owner), given = list()](Frame& frame) {
      const Value self = owner(frame);
      return self.call(name, Evaluated<Argument>(given, frame).braces());
    };
  } else if (tokens_.accept(".attribute(")) {
    result = [name = tokens_.take_string().c_str(), owner = std::move(owner)](Frame& frame) {
      return owner(frame).attribute(name);
    };
  } else if (tokens_.accept(".power(")) {
    result =
        applied([](const Value& a, const Value& b) { return a.power(b); }, std::move(owner), expression());
  } else if (tokens_.accept(".matmul(")) {
    result =
        applied([](const Value& a, const Value& b) { return a.matmul(b); }, std::move(owner), expression());
  } else if (tokens_.accept(".erase(")) {
    const Binary erase = [](const Value& a, const Value& b) { return a.erase(b), Value(); };
    result = applied(erase, std::move(owner), expression());
  } else {
    return owner;
  }
  tokens_.expect(")");
  return postfix(std::move(result));
}

// As in C++, the right side comes first.
Expression Reader::assignment_to_element(Expression owner) {
  const bool is_tuple = tokens_.peek() == "{";
  List indices = is_tuple ? list() : List{{nullptr}, {expression()}};
  tokens_.expect(")");
  const Assignment* assignment = accept_assignment(tokens_);
  if (!assignment) tokens_.refuse();
  return [is_tuple, assignment, owner = std::move(owner), indices = std::move(indices),
          right = expression()](Frame& frame) {
    const Value value = right(frame), container = owner(frame);
    const Evaluated<Value> place(indices, frame);
    const Items items = place.braces();
    ((is_tuple ? container.at(items) : container.at(*items.begin())).*assignment->to_element)(value);
    return Value();
  };
}

Expression Reader::primary() {
  if (tokens_.at_number()) return constant(tokens_.take_number());
  if (tokens_.at_string()) {
    const std::string& text = tokens_.take_string();
    tokens_.expect("_s");
    return constant(operator""_s(text.data(), text.size()));
  }
  if (tokens_.accept("Value(Type::integer,")) {
    const Value whole(Type::integer, tokens_.take_number(tokens_.accept("-") ? -1 : 1).number);
    tokens_.expect(")");
    return constant(whole);
  }
  if (tokens_.accept("(") || tokens_.accept("Value(")) {
    Expression inner = expression();
    tokens_.expect(")");
    return inner;
  }
  if (tokens_.accept("None")) return constant(None);
  if (tokens_.accept("Ellipsis")) return constant(Ellipsis);
  if (tokens_.accept("true")) return constant(true);
  if (tokens_.accept("false")) return constant(false);
  if (Expression call = runtime_call()) {
    tokens_.expect(")");
    return call;
  }
  const std::string_view name = tokens_.take();
  if (!names_.variables.count(name))
    return [slot = member(name)](Frame& frame) { return frame.model.members[slot]; };
  const int slot = variable(name);
  const Assignment* assignment = accept_assignment(tokens_);
  if (!assignment) return [slot](Frame& frame) { return *frame.variables[slot]; };
  return [slot, update = assignment->to_variable, right = expression()](Frame& frame) {
    Value value = right(frame), &target = *frame.variables[slot];
    if (update) return update(target, value), Value();
    target = std::move(value);
    return target.type == Type::unbound ? Value() : target;  // after `del`, which may not be copied
  };
}

// An empty one may be left out.
List Reader::list() {
  List list;
  if (!tokens_.accept("{")) return list;
  while (!tokens_.accept("}")) {
    const bool has_keyword = tokens_.accept("{");
    list.keywords.push_back(has_keyword ? tokens_.take_string().c_str() : nullptr);
    if (has_keyword) tokens_.expect(",");
    list.items.push_back(expression());
    if (has_keyword) tokens_.expect("}");
    tokens_.accept(",");
  }
  return list;
}

}  // namespace tmbpy::python::interpreter
