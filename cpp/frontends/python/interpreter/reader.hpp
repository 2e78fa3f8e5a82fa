// Reads a translated model's C++ into closures.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "frontends/python/interpreter/tokens.hpp"
#include "tmbpy/python/model.hpp"

namespace tmbpy::python::interpreter {

struct RunningModel : Run {
  using Run::Run;
  std::vector<Value> members;
};

// One call of a function.
struct Frame {
  RunningModel& model;
  Scope* scope = nullptr;
  std::vector<Value*> variables = {};  // first those that it shares with outer functions
  Value result = {};
};

enum class Flow { next, broken, continued, returned };

using Expression = std::function<Value(Frame&)>;
using Statement = std::function<Flow(Frame&)>;

// A list in braces. A call's may give keywords.
struct List {
  std::vector<const char*> keywords;
  std::vector<Expression> items;
};

struct Routine {
  std::vector<int> captured;  // the variables of the function around it with which its own begin
  int variable_count = 0;
  Statement body;
};

// A routine with the variables that it captures from a frame, as a lambda would.
class Lambda {
 public:
  Lambda(const Routine& routine, Frame& outer);
  Body body() const;

 private:
  std::vector<void*> captures_;
};

// The closures refer to the reader's texts and routines.
class Reader {
 public:
  explicit Reader(std::string text);
  Real run(Context& context) const;

 private:
  struct Names {
    std::map<std::string_view, int> variables;
    std::vector<std::pair<std::string_view, int>> shared;
    std::map<std::string_view, const Routine*> routines;
    int count = 0;
  };

  const Routine& routine();
  Statement block();
  Statement statement();
  Statement declaration(bool is_shared);
  int variable(std::string_view name);
  int member(std::string_view name);

  Expression expression();
  Expression binary(int loosest);
  Expression unary();
  Expression postfix(Expression owner);
  Expression assignment_to_element(Expression owner);
  Expression primary();
  Expression runtime_call();
  const Routine& body();
  Expression function_call();
  Expression generator();
  List list();

  Tokens tokens_;
  Names names_;  // of the function being read
  std::deque<Routine> routines_;
  std::map<std::string_view, int> members_;
  std::vector<std::pair<int, Expression>> initialisers_;
  Expression objective_;
};

}  // namespace tmbpy::python::interpreter
